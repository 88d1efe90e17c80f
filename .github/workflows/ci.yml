name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: The whole suite, with SQL Server, PgBouncer and the race detector
    runs-on: ubuntu-latest
    timeout-minutes: 180
    # .ci/run installs what the tests need when it is root on Debian.
    container:
      image: golang:1.26-bookworm
      # Tests kill servers, whose children need a parent; PostgreSQL and Chromium need shared memory.
      options: --init --shm-size 1g
    services:
      sqlserver:
        image: mcr.microsoft.com/mssql/server:2022-latest
        env:
          ACCEPT_EULA: "Y"
          MSSQL_AGENT_ENABLED: "true" # change data capture needs it
          MSSQL_MEMORY_LIMIT_MB: "4096"
          # No secret: the server publishes no port, and ends with the job.
          MSSQL_SA_PASSWORD: Run-${{ github.run_id }}
          SQLCMDPASSWORD: Run-${{ github.run_id }}
        options: >-
          --health-cmd "/opt/mssql-tools18/bin/sqlcmd -C -b -U sa -Q 'SELECT 1'"
          --health-interval 5s --health-retries 36
    env:
      DELTASYNC_TEST_SQLSERVER: sqlserver://sa:Run-${{ github.run_id }}@sqlserver:1433?database=master&TrustServerCertificate=true
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      # The checkout belongs to another user, and go build asks git for the version.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
      - name: The oldest PostgreSQL that is supported
        run: DELTASYNC_TEST_SQLSERVER='' .ci/postgres 14 -timeout 1h ./...

  deploy:
    name: The deployment files and the release
    runs-on: ubuntu-latest
    timeout-minutes: 45
    container: golang:1.26-bookworm
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # git describe needs the tags
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: Install the checks' tools
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends prometheus systemd
          micromamba create -y -p /opt/tools -c conda-forge actionlint docker-compose etcd kubernetes-client kubernetes-server shellcheck
      - run: PATH=/opt/tools/bin:$PATH deploy/check
      - run: go run ./internal/release
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist

  compose:
    name: The image, under compose
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      ACCEPT_EULA: "Y"
      COMPOSE_FILE: deploy/compose/compose.yaml
      MSSQL_SA_PASSWORD: Run-${{ github.run_id }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: docker compose up --detach
      - name: Wait for rows, metrics, traces and the dashboard
        run: |
          await() { timeout 180 bash -c "until $1; do sleep 2; done"; }
          await 'docker compose logs deltasync | grep inserted'
          await 'curl -fs 127.0.0.1:9090/api/v1/label/__name__/values | grep deltasync_'
          await 'curl -fs 127.0.0.1:16686/api/services | grep deltasync'
          await 'curl -fs 127.0.0.1:3000/api/search | grep -i deltasync'
      - if: failure()
        run: docker compose logs
