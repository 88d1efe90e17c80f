jobs:
  sales:
    source:
      file: in/*.csv
      where: Qty > 0
      sheet: 2025
      delimiter: ;
      format: csv
      row_terminator: "&|\n"
      quote: none
      widths: [10, 0]
      settle: 30s
      encoding: windows-1252
      header_row: 3
      footer_rows: 1
      columns: [Id, Qty]
      null_values: [NULL, null, ~, '', N/A, 007]
      date_format: DD/MM/YYYY
      decimal_separator: ','
      if_missing: skip
    destination:
      url: sqlite:dw.db
      table: Sales
      map:
        File: {generate: file_name}
        Line: {generate: line}
