import numpy as np

from tests.blocks.cases import LENGTH, RATE
from tests.helpers import FILTERS, make

PROCESSORS = {
    "add": {"inputs": ["a", "b", "a"]},
    "biquad": {"input": "a", "kind": "peak", "frequency_hz": 500, "gain_db": 6},
    "delay": {"input": "a", "samples": 37},
    "delay_embedding": {"input": "a", "length": 5},
    "distort": {"input": "a", "asymmetry": 0.2},
    "echo_canceller": {"far": "a", "mic": "b"},
    "echo_suppressor": {"input": "a", "mic": "b"},
    "fir": {"input": "a", "taps": list(np.hanning(45))},
    "gain": {"input": "a", "factor": 0.3},
    "meter": {"input": "a", "skip_samples": 100},
    "python": {"input": "a", "function": np.square},
    "resample up": {"input": "a", "rate": 11025},
    "resample down": {"input": "a", "rate": 3000},
    "select": {"input": "a", "channels": [1, 1, 0]},
    "stack": {"inputs": ["a", "b"]},
    "subtract": {"inputs": ["a", "b"]},
    **{f"kaf {name}": {"input": "a", "target": "b", "filter": make(name)} for name in FILTERS},
    "kaf channels": {"input": "a", "target": "b", "filter": make("qklms"), "channels": 2},
}
SOURCES = {
    "array_source": {"path": "in.npy"},
    "audio_file_source": {"path": "in.wav"},
    "csv_source": {"path": "in.csv", "columns": ["p", "q"]},
    "echo_scene": {"rate": RATE, "duration_s": LENGTH / RATE, "loudspeakers": 2},
    "signal": {"waveform": "noise", "width": 2},
}
SINKS = {
    "array_sink": {"input": "a", "path": "out.npy"},
    "audio_file_sink": {"input": "a", "path": "out.wav"},
    "csv_sink": {"columns": {"x": "a", "y": "b"}, "path": "out.csv"},
}
# These keep no state but the device, and need one. tests/live holds them to the same promises.
ELSEWHERE = {"audio_duplex", "audio_input", "audio_output", "virtual_microphone"}
HELD_BACK = {"resample": 70, "echo_canceller": 255, "echo_suppressor": 255}
