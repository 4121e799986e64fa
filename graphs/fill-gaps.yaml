description: Fill a table's missing cells from their past and their neighbours, and mark them
params:
  input: {type: path, help: "the table, as CSV, JSON Lines, Parquet or Excel; - reads a pipe"}
  out: {type: path, help: "where the results go, a row for each row; - writes a pipe"}
  columns: {type: strs, default: null, help: "the columns to fill, if not all that hold numbers"}
  neighbors: {type: strs, default: null, help: "the columns to learn from, if not all"}
blocks:
  log:
    type: table_source
    path: "${input}"
    columns: {values: "${columns}", neighbors: "${neighbors}"}
    carry: all
    options: [time, key, missing, delimiter, decimal, skip_rows, header, encoding, format, sheet, date_order, time_format, time_unit]
  fill:
    type: fill_gaps
    input: log.values
    neighbors: log.neighbors
    time: log.time
    key: log.key
    options: [light, share, max_keys]
  save:
    type: table_sink
    path: "${out}"
    carry: log.carried
    columns: {"*": fill.values, "*_filled": fill.marks}
    integers: ["*_filled"]
    options: [out_format]
