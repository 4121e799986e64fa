description: Decide the symbols in a raw capture, and count their bit errors
params:
  received: {type: path, help: "the capture: .npy, CSV, SigMF or raw samples"}
  training: {type: path, help: the first symbols that were sent}
  reference: {type: path, default: null, help: "all the symbols that were sent, to count errors"}
  out: {type: path, help: where the decided symbols go}
blocks:
  capture: {type: capture_source, path: "${received}", options: [format]}
  synchronizer:
    type: synchronizer
    input: capture
    training: "${training}"
    options: [samples_per_symbol, training_symbols, modulation, carrier_bandwidth, timing_bandwidth]
  equalizer:
    type: equalizer
    input: synchronizer
    training: "${training}"
    options: [training_symbols, modulation, compare, method, after_training, step_size]
  errors:
    type: bit_errors
    input: equalizer.decisions
    baselines: equalizer.baselines
    training: "${training}"
    reference: "${reference}"
    options: [training_symbols, modulation]
  save: {type: capture_sink, input: errors, path: "${out}"}
