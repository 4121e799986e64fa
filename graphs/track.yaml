description: Track a nonlinear system that drifts, from a table of its input and output
params:
  input: {type: path, help: the CSV file}
  out: {type: path, help: where the predictions go}
  source: {default: u, help: the column that drives the system}
  target: {default: y, help: the column to predict}
  lags: {type: int, default: 4, help: how many samples of the source the system remembers}
  width: {type: float, help: "the kernel's width: about the typical distance between two windows"}
  forgetting: {type: float, default: 0.995, help: lower it to follow faster drift}
blocks:
  log:
    type: csv_source
    path: "${input}"
    columns: ["${source}", "${target}"]
    options: [missing, delimiter, decimal, skip_rows, header, encoding, format, sheet]
  taps: {type: delay_embedding, input: "log.${source}", length: "${lags}"}
  model:
    type: kaf
    input: taps
    target: "log.${target}"
    filter:
      type: krlst
      kernel: {type: gaussian, width: "${width}"}
      forgetting: "${forgetting}"
  save:
    type: csv_sink
    path: "${out}"
    columns: {prediction: model.prediction, error: model.error, variance: model.variance}
