"""Quantised kernel least mean squares."""

from numpy.typing import DTypeLike

from kafflow.filters.parts.merging import Merging, MergingFilter
from kafflow.filters.parts.setting_types import Quantization
from kafflow.native import Array, inlined


class QKLMS(MergingFilter):
    """Quantised kernel LMS: the fastest kernel filter.

    An input near a centre corrects that centre's weight; any other becomes a centre.
    Chen, Zhao, Zhu and Príncipe, IEEE TNNLS 23(1), 2012.

    >>> import kafflow as kf
    >>> model = kf.QKLMS(kernel=kf.Gaussian(width=1.0), quantization=0.5)
    >>> _ = model.run([[0.0], [0.1], [2.0]], [1.0, 1.0, -1.0])
    >>> model.centers.ravel()
    array([0., 2.])
    """

    needs_positive_definite = False

    quantization: Quantization = 0.1

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> QKLMSModel:
        """A model that has learnt nothing."""
        model = QKLMSModel(self, inputs, targets, dtype)
        model.squared_radius = self.quantization * self.quantization
        return model


class QKLMSModel(Merging):
    """The step of QKLMS."""

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        """Add the correction to the nearest centre, or to a new one."""
        slot = self.nearest()
        if self.dictionary.size > 0 and self.is_within_radius(slot, x):
            self.correct(slot, targets, predictions)
        else:
            self.add_center(slot, x, targets, predictions)
