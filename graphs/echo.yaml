description: Remove the echo of a loudspeaker from a recording
params:
  far: {type: path, help: what the loudspeaker played}
  mic: {type: path, help: what the microphone recorded}
  out: {type: path, help: where the recording goes without its echo}
  suppress: {type: bool, default: true, help: also suppress the echo that cannot be subtracted}
  kernel: {type: bool, default: true, help: learn how the loudspeaker and the microphone distort}
blocks:
  far: {type: audio_file_source, path: "${far}"}
  mic: {type: audio_file_source, path: "${mic}"}
  # The suppressor runs inside the canceller, on the same frames. A separate echo_suppressor block
  # would double the latency.
  canceller: {type: echo_canceller, far: far, mic: mic, kernel: "${kernel}", suppress: "${suppress}"}
  save: {type: audio_file_sink, input: canceller, path: "${out}"}
