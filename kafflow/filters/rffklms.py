"""Kernel LMS on random Fourier features."""

import math
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field, model_validator

from kafflow.arguments import Matrix
from kafflow.errors import UsageError
from kafflow.filters.lms import LMS
from kafflow.filters.parts.features import FeatureModel, Layer
from kafflow.filters.parts.kernel_filter import KernelFilter
from kafflow.filters.parts.setting_types import NormalizedStep
from kafflow.native import aligned_zeros
from kafflow.native.memory import real_type
from kafflow.settings import Count, Index, Number


class RFFKLMS(KernelFilter):
    """LMS on random cosines whose inner products approximate the Gaussian kernel.

    It has no dictionary, so every sample costs the same, and filters with one seed can be averaged.
    Singh, Ahuja and Moulin, IEEE MLSP 2012.
    """

    shares_loop = True
    needs_gaussian_kernel = True

    step_size: NormalizedStep = 0.5
    budget: Count = Field(256, description="The number of features.")
    seed: Index = Field(0, description="Selects the random draws.")
    frequencies: Matrix | None = Field(
        None, description="In place of draws: a row for each feature, in radians for each width."
    )
    phases: tuple[Number, ...] | None = Field(None, description="In place of draws, in radians.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, given in ("frequencies", self.frequencies), ("phases", self.phases):
            if given is not None and len(given) != self.budget:
                raise ValueError(f"{name} must be as long as the budget, {self.budget}")
        return self

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> FeatureModel:
        """A model that has learnt nothing."""
        if self.frequencies and len(self.frequencies[0]) != inputs:
            columns = len(self.frequencies[0])
            raise UsageError(f"frequencies has {columns} columns, but there are {inputs} inputs")
        rng, real = np.random.default_rng(self.seed), real_type(dtype)
        drawn = rng.standard_normal(out=aligned_zeros((self.budget, inputs)))
        phases = np.array(self.phases or rng.uniform(0, 2 * math.pi, self.budget))
        per_width = math.sqrt(-2 * math.log(2) * self.kernel.gaussian_scale())
        frequencies = per_width * np.array(self.frequencies or drawn)
        layer = Layer(frequencies, phases, "cosine", math.sqrt(2 / self.budget), real)
        return FeatureModel(layer, LMS(step_size=self.step_size).build(self.budget, targets, real))
