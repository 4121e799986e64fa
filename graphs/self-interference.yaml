description: Model what a full-duplex radio hears of its own transmitter, to cancel it
params:
  input: {type: path, help: "the I/Q samples that were sent: .npy, CSV, SigMF or raw"}
  target: {type: path, help: "what the receiver heard; the model is frozen when it ends"}
  out: {type: path, help: "where the model's output goes, to be subtracted from what is heard"}
blocks:
  sent: {type: capture_source, path: "${input}", options: [format]}
  heard: {type: capture_source, path: "${target}", options: [format]}
  model:
    type: radio_model
    input: sent
    target: heard
    # The path from transmitter to receiver drifts as the radio warms up.
    memory_samples: 3000
    score: cancellation
    options: [compare, training_samples, memory_samples, warm_up_samples]
  save: {type: capture_sink, input: model.prediction, path: "${out}"}
