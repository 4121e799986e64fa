"""A user's program, which `mypy` checks with the sources, and test_types.py runs.

In strict mode an `ignore` that is not needed is an error, so each mistake must be found.
"""

from collections.abc import Callable
from pathlib import Path
from typing import assert_type

import numpy as np

import kafflow as kf
from kafflow import KRLST
from kafflow.blocks import Gain

model = kf.QKLMS(kernel=kf.Gaussian(1.5), loss=kf.Huber(threshold=2), dtype=np.float32)
assert_type(model, kf.QKLMS)
assert_type(model.step_size, float)
assert_type(model.size, int)
assert_type(kf.Gaussian().width, float | None)

filters: list[kf.Filter] = [
    KRLST(kernel=0.5 * kf.Anisotropic(np.ones(2)) + kf.Linear()),
    kf.Hybrid(kernel={"type": "matern", "width": 1}, kernel_inputs=[0]),
    kf.KLMS(loss="hinge", admission=kf.Novelty(distance=0.2)),
]
ridge = kf.KernelRidge(budget=10)
prior = kf.design.SparsePrior(size=5)
graph = kf.Graph(
    {
        "x": kf.blocks.Inlet(),
        "louder": Gain(input="x", factor=2),
        "y": kf.blocks.Outlet("louder"),
    }
)
blocks = [
    kf.blocks.KAF(input="x", target="y", filter=model, save=Path("model.kf")),
    kf.blocks.TableSource(path="log.csv", missing=-200, time=["date", 2]),
]

MISTAKES: list[Callable[[], object]] = [
    lambda: kf.QKLSM,  # type: ignore[attr-defined]
    lambda: kf.blocks.Gian,  # type: ignore[attr-defined]
    lambda: kf.QKLMS(stepsize=0.5),  # type: ignore[call-arg]
    lambda: kf.QKLMS(step_size="fast"),  # type: ignore[arg-type]
    lambda: kf.QKLMS(eviction="newest"),  # type: ignore[arg-type]
    lambda: kf.QKLMS(kernel=kf.Huber()),  # type: ignore[arg-type]
    lambda: kf.Linear(1),  # type: ignore[call-arg]
    lambda: kf.blocks.Outlet(),  # type: ignore[call-arg]
]
