description: Score each row of a column for anomalies, and raise alarms
params:
  input: {type: path, help: "the table, as CSV, JSON Lines, Parquet or Excel; - reads a pipe"}
  out: {type: path, help: "where the results go, a row for each row; - writes a pipe"}
  column: {help: "the column to watch: its name, or its position from 1"}
blocks:
  log:
    type: table_source
    path: "${input}"
    columns: {value: "${column}"}
    options: [time, key, missing, delimiter, decimal, skip_rows, header, encoding, format, sheet, date_order, time_format, time_unit]
  detect:
    type: detect
    input: log.value
    time: log.time
    key: log.key
    options: [margin, low, high, stuck_rows, hold_off_rows, light, share, max_keys]
  save:
    type: table_sink
    path: "${out}"
    carry: log.carried
    columns:
      value: log.value
      prediction: detect.prediction
      score: detect.score
      alarm: detect.alarm
      cause: detect.cause
    integers: [alarm]
    options: [out_format]
