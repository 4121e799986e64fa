"""Kernel recursive maximum correntropy."""

from kafflow.filters.fbkrls import FBKRLS
from kafflow.filters.losses.base import Loss
from kafflow.filters.parts.learning import loss_field


class KRMC(FBKRLS):
    """Kernel recursive maximum correntropy: ridge regression in which outliers have no weight.

    Wu, Shi, Zhang, Ma and Chen, Signal Processing 117, 2015.
    """

    loss: Loss = loss_field("correntropy")
