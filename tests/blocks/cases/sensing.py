import numpy as np

# The inlets have two channels. One is the value, and the sign of the other the key.
_SERIES = {
    "value": {"type": "select", "input": "a", "channels": [0]},
    "other": {"type": "select", "input": "b", "channels": [0]},
    "key": {"type": "python", "input": "other", "function": np.sign},
}
PROCESSORS = {
    "forecast": {"input": "value", "horizon": [1, 3], "light": True},
    "forecast keyed": {"input": "value", "key": "key", "share": True, "light": True},
    "detect": {"input": "value", "light": True, "high": 1},
    "identify": {"input": "b", "target": "value", "lags": 2, "target_lags": 1, "light": True},
    "identify late": {
        "input": "b",
        "target": "value",
        "target_delay": 2,
        "key": "key",
        "light": True,
    },
    "fill_gaps": {"input": "a", "neighbors": "b"},
}
AHEAD = dict.fromkeys(PROCESSORS, _SERIES)
