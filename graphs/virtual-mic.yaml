description: Give other programs an echo-free microphone, on PulseAudio or PipeWire
params:
  name: {default: kafflow, help: what other programs call the new microphone}
  far: {default: "pulse:playing", help: the input that hears what is played}
  mic: {default: "pulse:default", help: "the microphone, by part of a name from `kafflow devices`"}
  rate: {type: int, default: 48000, help: samples per second}
  latency_ms: {type: float, default: 40, help: raise it if there are dropouts}
  mic_delay_ms: {type: float, default: 40, help: raise it if the echo comes before the reference}
  suppress: {type: bool, default: true, help: also suppress the echo that cannot be subtracted}
  kernel: {type: bool, default: true, help: learn how the loudspeaker and the microphone distort}
blocks:
  # The reference comes first, so it sets the pace and is never delayed. The microphone is.
  far: {type: audio_input, device: "${far}", rate: "${rate}", latency_ms: "${latency_ms}"}
  mic: {type: audio_input, device: "${mic}", rate: "${rate}", latency_ms: "${mic_delay_ms}"}
  canceller: {type: echo_canceller, far: far, mic: mic, kernel: "${kernel}", suppress: "${suppress}"}
  out: {type: virtual_microphone, input: canceller, name: "${name}", latency_ms: "${latency_ms}"}
