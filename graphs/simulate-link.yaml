description: Simulate a radio link with a saturating amplifier, echoes, a frequency offset and noise
params:
  out: {type: path, help: "where the capture goes, at two samples a symbol"}
  sent: {type: path, help: where the symbols go}
blocks:
  source:
    type: symbol_source
    modulation: qam16
    symbols: 100000
    options: [modulation, symbols, seed]
  pulses: {type: pulse_shaper, input: source, samples_per_symbol: 2, options: [rolloff]}
  link:
    type: channel
    input: pulses
    saturation: 0.55
    am_pm_degrees: 20
    taps: [1, 0.1, [0, 0.3], 0, -0.12]
    frequency_offset: 0.001
    noise_db: -28
    options: [saturation, am_pm_degrees, frequency_offset, noise_db]
  save: {type: capture_sink, input: link, path: "${out}"}
  keep: {type: capture_sink, input: source, path: "${sent}"}
