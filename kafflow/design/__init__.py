"""The mathematics of choosing a filter's settings and its start. No input or output."""

from kafflow.design.initialization import SparseFit, SparsePrior
from kafflow.design.sliding import SlidingFit
from kafflow.design.steps import step_bounds
from kafflow.design.theory import KLMSTheory
from kafflow.design.tracking import likeliest_tracker, tracker_cost
from kafflow.design.widths import (
    cross_validated_width,
    likeliest_width,
    median_width,
    silverman_width,
)

__all__ = [
    "KLMSTheory",
    "SlidingFit",
    "SparseFit",
    "SparsePrior",
    "cross_validated_width",
    "likeliest_tracker",
    "likeliest_width",
    "median_width",
    "silverman_width",
    "step_bounds",
    "tracker_cost",
]
