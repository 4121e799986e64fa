description: Cancel the echo of a simulated distorting loudspeaker, with and without the kernels
params:
  folder: {type: path, help: an existing folder for the audio}
blocks:
  scene: {type: echo_scene, duration_s: 16}
  linear: {type: echo_canceller, far: scene.far, mic: scene.mic, suppress: false, kernel: false}
  kernel: {type: echo_canceller, far: scene.far, mic: scene.mic, suppress: false}
  full: {type: echo_canceller, far: scene.far, mic: scene.mic}

  save_far: {type: audio_file_sink, input: scene.far, path: "${folder}/far.wav"}
  save_mic: {type: audio_file_sink, input: scene.mic, path: "${folder}/mic.wav"}
  save_linear: {type: audio_file_sink, input: linear, path: "${folder}/without-kernels.wav"}
  save_kernel: {type: audio_file_sink, input: kernel, path: "${folder}/with-kernels.wav"}
  save_full: {type: audio_file_sink, input: full, path: "${folder}/with-suppressor.wav"}

  # All that differs from the second talker counts as left over, so muting would not win.
  linear_error: {type: subtract, inputs: [linear, scene.near]}
  kernel_error: {type: subtract, inputs: [kernel, scene.near]}
  echo: {type: meter, input: scene.echo, skip_samples: 128000}
  left_without_kernels: {type: meter, input: linear_error, skip_samples: 128000}
  left_with_kernels: {type: meter, input: kernel_error, skip_samples: 128000}
