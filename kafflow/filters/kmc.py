"""Kernel maximum correntropy."""

from kafflow.filters.klms import KLMS
from kafflow.filters.losses.base import Loss
from kafflow.filters.parts.learning import loss_field


class KMC(KLMS):
    """Kernel maximum correntropy: KLMS that outliers do not move.

    Zhao, Chen and Príncipe, IJCNN 2011.
    """

    loss: Loss = loss_field("correntropy")
