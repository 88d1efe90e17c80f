jobs:
  inventory:
    source:
      url: ${ERP_URL}
      table: '[Order Details]'
      where: Qty > 0
      max_rows_per_second: 50_000
    destination:
      url: sqlite:data/dw.db
      table: Hist
      key: [Plant, A_InventId]
      create: true
      columns: Note
      map:
        A_InventId: InventId
        HistGUID: {generate: uuid}
        Total: {sql: "Qty * Price"}
        Plant: {value: Köln}
        Checked: {default: true}
      new_columns: add
      indexes: rebuild
      fire_triggers: false
      table_lock: false
      state_schema: etl
    mode: versions
    duplicates: reject
    max_deletes: 10%
    chunk: {column: InventId, rows: 1000}
    workers: 3
    memory: 64MiB
    stop_after: 1h30m
    rejects:
      file: rejects.jsonl
      max: 10
