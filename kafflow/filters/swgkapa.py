"""The sliding-window generalised kernel affine projection algorithm."""

from kafflow.filters.kapsm import KAPSM
from kafflow.filters.losses.base import Loss
from kafflow.filters.parts.learning import loss_field
from kafflow.filters.parts.memory import Extrapolation


class SWGKAPA(KAPSM):
    """Sliding-window generalised KAPA: a classifier of the labels -1 and 1.

    It projects f on the half-spaces that give the latest samples their margin, all at once, and
    then on a ball. The sign of a prediction is the decision.
    Slavakis and Theodoridis, EURASIP Journal on Advances in Signal Processing, 2008.
    """

    loss: Loss = loss_field("hinge")
    max_extrapolation: Extrapolation = 4.0
