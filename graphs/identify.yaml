description: Learn one column of a table from others and from its own past
params:
  input: {type: path, help: "the table, as CSV, JSON Lines, Parquet or Excel; - reads a pipe"}
  out: {type: path, help: "where the results go, a row for each row; - writes a pipe"}
  inputs: {type: strs, help: "the columns that drive the target, with commas between"}
  target: {help: "the column to predict: its name, or its position from 1"}
blocks:
  log:
    type: table_source
    path: "${input}"
    columns: {inputs: "${inputs}", target: "${target}"}
    options: [time, key, missing, delimiter, decimal, skip_rows, header, encoding, format, sheet, date_order, time_format, time_unit]
  model:
    type: identify
    input: log.inputs
    target: log.target
    time: log.time
    key: log.key
    options: [lags, target_lags, target_delay, freeze_after, simulate_after, save, load, light, share, max_keys]
  save:
    type: table_sink
    path: "${out}"
    carry: log.carried
    columns: {target: log.target, prediction: model.prediction, error: model.error}
    options: [out_format]
