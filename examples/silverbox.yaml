description: Identify the Silverbox circuit with a filter set by hand, and then run it free
params:
  input: {type: path, help: "a table of u and y in volts; leave y empty where the model is to run free"}
  out: {type: path, help: where the predictions go}
  training_rows: {type: int, help: the rows to learn from}
blocks:
  log: {type: table_source, path: "${input}", columns: {u: u, y: y}}
  # The output swings about 2.5 times as far as the input, and one width must suit both.
  drive: {type: gain, input: log.u, factor: 2.5}
  model:
    type: identify
    input: drive
    target: log.y
    lags: 10
    target_lags: 10
    freeze_after: "${training_rows}"
    filter:
      type: hybrid
      # The spring's stiffness depends on little of the past: two inputs and three outputs.
      kernel_inputs: [0, 1, 10, 11, 12]
      kernel: {type: gaussian, width: 0.4}
      noise: 1e-6
      linear_prior: 100
      budget: 256
      settle_after: 3000
  save: {type: table_sink, path: "${out}", columns: {prediction: model.prediction}}
