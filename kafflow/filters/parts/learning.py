"""The settings of filters that take a loss or an admission rule."""

from typing import cast

from pydantic import Field

from kafflow.filters.admission.base import Admission, Criterion
from kafflow.filters.losses.base import Loss
from kafflow.filters.parts.kernel_filter import KernelFilter


def loss_field(default: str) -> Loss:
    """The setting `loss`, with a default."""
    return cast(Loss, Field(default, validate_default=True, description="What an error costs."))


class WithLoss(KernelFilter):
    """A filter whose errors go through a loss."""

    loss: Loss = loss_field("squared")

    def takes_labels(self) -> bool:
        """A loss for classes says so itself."""
        return self.labels or self.loss.takes_labels


class WithAdmission(KernelFilter):
    """A filter that may turn samples away."""

    admission: Admission | None = Field(None, description="Which samples are learnt; else all.")

    def criterion(self) -> Criterion:
        """The compiled part of the rule."""
        return self.admission.criterion() if self.admission else Criterion()
