import tempfile
from pathlib import Path

import numpy as np
import sigmf

from tests.blocks.cases import LENGTH

# These blocks read files as they are made, which is before any fixture has run.
_FOLDER = tempfile.TemporaryDirectory()
SENT, CAPTURE, RAW, RECORDING = (
    Path(_FOLDER.name, name) for name in ("sent.npy", "capture.npy", "x.rf32", "x.sigmf-meta")
)
_SYMBOLS = np.random.default_rng(1).choice([-3.0, -1, 1, 3], LENGTH)
_OVERSAMPLED = np.convolve(np.repeat(np.r_[np.zeros(9), _SYMBOLS], 2), [0.3, 1, 0.3])[:LENGTH]
np.save(SENT, _SYMBOLS)
np.save(CAPTURE, _OVERSAMPLED)
_SYMBOLS.astype("<f4").tofile(RAW)
sigmf.fromarray(_SYMBOLS.astype("<f4")).tofile(RECORDING)


def _beside(source):
    """One channel of a source, paced and disturbed by the inlet."""
    return {
        "source": source,
        "one": {"type": "select", "input": "a", "channels": [0]},
        "noise": {"type": "gain", "input": "one", "factor": 0.5},
        "x": {"type": "add", "inputs": ["noise", "source"]},
    }


_KNOWN = {"input": "x", "training": SENT, "training_symbols": 80}
_PAM, _QAM = (
    {"type": "array_source", "path": SENT},
    {"type": "symbol_source", "modulation": "qam16"},
)
_NARROW_SOURCES = {
    "capture_source": {"path": CAPTURE},
    "iq_source": {"path": RAW},
    "sigmf_source": {"path": RECORDING},
    "symbol_source": {"modulation": "psk8"},
}
PROCESSORS = {
    "aclr": {"input": "x", "bandwidth": 0.2},
    "bit_errors": {**_KNOWN, "reference": SENT},
    "channel": {
        "input": "x",
        "saturation": 1,
        "taps": [1, [0, 0.3]],
        "noise_db": -20,
        "frequency_offset": 0.01,
    },
    "equalizer": {**_KNOWN, "kernel_window": [1, 1], "feedback": 2, "compare": True},
    "equalizer frozen": {
        **_KNOWN,
        "method": "linear",
        "linear_window": [3, 0],
        "after_training": "frozen",
    },
    "gain_control": {"input": "a", "memory_samples": 50},
    "matched_filter": {"input": "a", "samples_per_symbol": 2.5},
    "pulse_shaper": {"input": "a", "samples_per_symbol": 3},
    "radio_model": {"input": "x", "target": "y", "warm_up_samples": 300, "training_samples": 400},
    "signal_error": {"input": "x", "reference": "source", "skip_samples": 10},
    "slicer": {"input": "x", "modulation": "qam16"},
    "synchronizer": {**_KNOWN, "training_symbols": 64, "samples_per_symbol": 2},
    **_NARROW_SOURCES,
}
AHEAD = {
    **{case: _beside(_QAM) for case in ("aclr", "channel", "signal_error", "slicer")},
    **{case: _beside(_PAM) for case in ("bit_errors", "equalizer", "equalizer frozen")},
    "radio_model": _beside(_QAM) | {"y": {"type": "channel", "input": "x", "saturation": 1}},
    "synchronizer": _beside({"type": "array_source", "path": CAPTURE}),
    # The suite paces a source with an inlet of two channels, and these have one.
    **{
        case: _beside({"type": case, **settings})
        | {"block": {"type": "gain", "input": "x", "factor": 1}}
        for case, settings in _NARROW_SOURCES.items()
    },
}
SINKS = {
    "capture_sink": {"input": "a", "path": "out.npy"},
    "iq_sink": {"input": "a", "path": "out.rf32"},
    "sigmf_sink": {"input": "a", "path": "out.sigmf-data"},
}
# These keep no state but a socket. tests/comms runs them against GNU Radio.
ELSEWHERE = {"gnuradio_sink", "gnuradio_source"}
HELD_BACK = {
    "equalizer": 32,
    "matched_filter": 40,
    "pulse_shaper": 48,
    "radio_model": 16,
    # Its own 7, and half of the 9 symbols before the training, which the suite takes to be due.
    "synchronizer": 12,
}
