description: Forecast a column of a table, with an interval
params:
  input: {type: path, help: "the table, as CSV, JSON Lines, Parquet or Excel; - reads a pipe"}
  out: {type: path, help: "where the results go, a row for each row; - writes a pipe"}
  column: {help: "the column to forecast: its name, or its position from 1"}
blocks:
  log:
    type: table_source
    path: "${input}"
    columns: {value: "${column}"}
    options: [time, key, missing, delimiter, decimal, skip_rows, header, encoding, format, sheet, date_order, time_format, time_unit]
  forecast:
    type: forecast
    input: log.value
    time: log.time
    key: log.key
    options: [horizon, coverage, light, share, max_keys]
  save:
    type: table_sink
    path: "${out}"
    carry: log.carried
    columns:
      value: log.value
      prediction: forecast.prediction
      lower: forecast.lower
      upper: forecast.upper
    options: [out_format]
