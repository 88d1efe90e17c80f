# The reference case on SQL Server, with traces, metrics and a dashboard.
# It is for trying deltasync on one machine; docs/deploy.md says how to start it.
name: deltasync

x-password: &password ${MSSQL_SA_PASSWORD:?choose a password for sa, as docs/deploy.md shows}

x-sqlserver: &sqlserver
  image: mcr.microsoft.com/mssql/server:2022-latest
  platform: linux/amd64

x-sqlcmd: &sqlcmd
  <<: *sqlserver
  init: true
  entrypoint: [bash, -ec]
  environment:
    PATH: /opt/mssql-tools18/bin:/usr/bin:/bin
    SQLCMDSERVER: sqlserver
    SQLCMDUSER: sa
    SQLCMDPASSWORD: *password
  volumes:
    - ./sample.sql:/sample.sql:ro
    - ./activity.sql:/activity.sql:ro

services:
  sqlserver:
    <<: *sqlserver
    environment:
      ACCEPT_EULA: ${ACCEPT_EULA:?set it to Y if you accept the licence of SQL Server Developer}
      MSSQL_AGENT_ENABLED: "true" # change data capture needs it
      MSSQL_SA_PASSWORD: *password
      SQLCMDPASSWORD: *password
    ports: ["127.0.0.1:${SQLSERVER_PORT:-1433}:1433"]
    volumes: [sqlserver:/var/opt/mssql]
    healthcheck:
      # After a restart, logins succeed before the databases have recovered.
      test:
        - CMD
        - /opt/mssql-tools18/bin/sqlcmd
        - -C
        - -b
        - -Usa
        - -Q
        - IF EXISTS (SELECT * FROM sys.databases WHERE state_desc LIKE 'RECOVER%') RAISERROR('recovering', 16, 1)
      interval: 5s
      start_period: 2m

  sample:
    <<: *sqlcmd
    command:
      - |
        sqlcmd -C -b -Q "IF DB_ID('erp') IS NULL CREATE DATABASE erp"
        sqlcmd -C -b -d erp -i /sample.sql
    depends_on:
      sqlserver: {condition: service_healthy}

  activity:
    <<: *sqlcmd
    command:
      - while sleep 5; do sqlcmd -C -b -d erp -i /activity.sql || true; done
    depends_on:
      sample: {condition: service_completed_successfully}

  deltasync:
    image: deltasync:local
    pull_policy: build
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    environment:
      # This server makes its own certificate. Outside a trial, give it one that can be checked.
      ERP_URL: &erp Server=sqlserver;Database=erp;TrustServerCertificate=true;User ID=sa;Password="${MSSQL_SA_PASSWORD}"
      DW_URL: *erp
      OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: http://jaeger:4318/v1/traces
    ports: ["127.0.0.1:9464:9464"]
    volumes:
      - ./jobs.yaml:/etc/deltasync/jobs.yaml:ro
      - /tmp # spills belong on disk, so this is no tmpfs
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 40s # above --drain
    depends_on:
      sample: {condition: service_completed_successfully}
      jaeger: {condition: service_started}

  jaeger:
    image: jaegertracing/jaeger:2.15.0
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro

  grafana:
    image: grafana/grafana:12.3.1
    environment:
      # Anyone on this machine may look, and there is no admin with a known password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/deltasync.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasources.yml:/etc/grafana/provisioning/datasources/deltasync.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/deltasync.yml:ro
      - ../grafana/dashboard.json:/etc/grafana/dashboards/deltasync.json:ro

volumes:
  sqlserver:
