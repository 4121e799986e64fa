"""Quantised kernel maximum correntropy."""

from kafflow.filters.losses.base import Loss
from kafflow.filters.parts.learning import loss_field
from kafflow.filters.qklms import QKLMS


class QKMC(QKLMS):
    """Quantised kernel maximum correntropy: QKLMS that outliers do not move.

    Wang, Zheng, Duan, Wang and Tan, Digital Signal Processing 63, 2017.
    """

    loss: Loss = loss_field("correntropy")
