description: Model a power amplifier from its input and its measured output
params:
  input: {type: path, help: "the I/Q samples that were sent: .npy, CSV, SigMF or raw"}
  target: {type: path, help: "the amplifier's output; the model is frozen when it ends"}
  out: {type: path, help: "where the model's output goes"}
blocks:
  sent: {type: capture_source, path: "${input}", options: [format]}
  measured: {type: capture_source, path: "${target}", options: [format]}
  model:
    type: radio_model
    input: sent
    target: measured
    options: [compare, training_samples, memory_samples, warm_up_samples]
  spectrum: {type: aclr, input: model.prediction, options: [bandwidth, channel_spacing]}
  save: {type: capture_sink, input: spectrum, path: "${out}"}
