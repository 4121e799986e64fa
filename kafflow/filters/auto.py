"""The filter that needs no settings."""

from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.filters.parts.scaling import ScalingFilter
from kafflow.filters.tuning.committee import Committee
from kafflow.filters.tuning.experts import Drift, Shape
from kafflow.filters.tuning.scales import Scales
from kafflow.filters.tuning.self_scaling import WINDOW, SelfScaling
from kafflow.filters.tuning.stationary import StationaryScaling
from kafflow.settings import Index, Positive

MOST_DELAY = 10_000

_DRIFTS = (Drift(), Drift(forgetting=0.99), Drift(walk=1e-4), Drift(walk=3e-3), Drift(walk=0.1))
_HYBRIDS = (
    Shape(inputs=8, width=1, strength=1e4, budget=128, notable=0.5),  # sharp and nearly noiseless
    Shape(inputs=None, width=2, strength=1e3, budget=96, notable=2),  # smooth
    Shape(inputs=None, width=0.7, strength=50, budget=64, forgetting=0.996, notable=0.5),
    Shape(inputs=3, width=1, strength=3, budget=24, forgetting=0.999),  # faint, in noise
)
_LIGHT_DRIFTS = (Drift(), Drift(forgetting=0.99), Drift(walk=3e-3))
_LIGHT_HYBRIDS = (Shape(inputs=6, width=1, strength=1e3, budget=48),)
_LIGHT_WINDOW = 256


class Auto(ScalingFilter):
    """A mixture of linear and kernel filters that needs no settings, in any units.

    It standardises the data, ranks the inputs and finds the kernels' widths, and does so again when
    the scale changes. Each expert is trusted as far as its recent errors warrant, and outliers
    teach little.

    >>> import numpy as np
    >>> import kafflow as kf
    >>> pascals = 101_325 + 300 * np.random.default_rng(0).normal(size=(2000, 3))
    >>> y = np.sin(pascals[:, 0] / 200)
    >>> bool(np.mean((kf.Auto().run(pascals, y) - y)[1000:] ** 2) < 0.01)
    True
    """

    needs_float64 = True
    has_linear_part = True

    light: bool = Field(False, description="Fewer and smaller experts, for small nodes.")
    steady: bool = Field(
        False, description="Fit all samples, in any order: for a model to be frozen."
    )
    width_scale: Positive = Field(
        1.0,
        description="Multiplies the kernels' widths; below 1 for a target that oscillates many"
        " times.",
    )
    target_delay: Index = Field(
        0, le=MOST_DELAY, description="How many more samples pass before a target may be used."
    )

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> SelfScaling:
        """A model that has learnt nothing."""
        drifts, hybrids, window = (
            (_LIGHT_DRIFTS, _LIGHT_HYBRIDS, _LIGHT_WINDOW)
            if self.light
            else (_DRIFTS, _HYBRIDS, WINDOW)
        )
        shapes = [
            shape._replace(
                width=shape.width * self.width_scale,
                forgetting=1 if self.steady else shape.forgetting,
            )
            for shape in hybrids
        ]

        def committee(scales: Scales) -> Committee:
            scales.labels = self.labels
            used_drifts = [Drift()] if self.steady else drifts
            return Committee(scales, used_drifts, shapes, self.target_delay, self.steady)

        scaling_class = StationaryScaling if self.steady else SelfScaling
        return scaling_class(
            committee, inputs, targets, float, window=window, delay=self.target_delay
        )
