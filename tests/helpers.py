import subprocess
import sys

import numpy as np

import kafflow as kf
from kafflow import catalog

FILTERS = catalog.names("kafflow.filters")
CLASSES = {name: catalog.find("kafflow.filters", name) for name in FILTERS}
KERNEL_FILTERS = [name for name in FILTERS if "kernel" in CLASSES[name].model_fields]
DICTIONARY_FILTERS = [name for name in KERNEL_FILTERS if name != "rffklms"]
REGRESSORS = [name for name in FILTERS if name not in ("memory_cell", "swgkapa")]
RECURRENT = [name for name in FILTERS if CLASSES[name].recurrent]
# A window drops its oldest centre whole, and a recurrent filter's centres cover its state too.
BUDGETS = dict.fromkeys(["norma", "kapsm", "constrained_kapsm", "swgkapa"], 800) | {"kaarma": 100}
BUDGETS["l2_projection"] = 25  # It admits few centres, and would not fill more.
COMMAND = [sys.executable, "-m", "kafflow"]


def make(name, **settings):
    """Any filter, with a small dictionary so that it soon has to evict."""
    if name in KERNEL_FILTERS:
        settings = {
            "kernel": kf.Gaussian(width=1.0),
            "budget": BUDGETS.get(name, 40),
            **settings,
        }
    return CLASSES[name](**settings)


def system(rng, samples=600, inputs=2):
    """Inputs, and a target that is mostly linear, so that every filter can learn it."""
    x = rng.normal(size=(samples, inputs)) * 0.7
    return x, np.tanh(x[:, 0]) - 0.5 * x[:, -1] + 0.01 * rng.normal(size=samples)


def taps(signal, length):
    padded = np.r_[np.zeros(length - 1), signal]
    return np.lib.stride_tricks.sliding_window_view(padded, length)[:, ::-1]


def decibels(error):
    return 10 * np.log10(np.mean(np.abs(error) ** 2) + 1e-300)


def through(block, samples, rate=None, buffer=None):
    """All that one block makes of an array."""
    samples = np.asarray(samples)
    width = samples.shape[1] if samples.ndim == 2 else 1
    blocks = {
        "x": kf.blocks.Inlet(width=width, dtype=samples.dtype.name, rate=rate),
        "block": {"input": "x", **block},
        "y": kf.blocks.Outlet(input="block"),
    }
    graph = kf.Graph(blocks, buffer=buffer)
    return np.concatenate([graph.process(samples), graph.finish()])


def read(source):
    """All that a source block gives, and the summary."""
    graph = kf.Graph({"source": source, "y": kf.blocks.Outlet(input="source")})
    return graph.finish(), graph.summary()


def kafflow(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )


def python(code, **options):
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def gaussian(points, centers, width=1.0):
    """Kernel values by their definition, as (points, centres)."""
    return np.exp(-np.square(points[:, None] - centers).sum(axis=2) / (2 * width**2))
