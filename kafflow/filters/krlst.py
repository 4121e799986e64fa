"""The kernel recursive least-squares tracker."""

from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.filters.parts.tracker import Eviction, Tracker, TrackerFilter
from kafflow.settings import Live, Share

_LEAST_FORGETFUL = 0.9999


class KRLST(TrackerFilter):
    """The KRLS tracker: a Gaussian process that forgets, for drifting systems.

    It also gives the variance of each prediction.
    Van Vaerenbergh, Lázaro-Gredilla and Santamaría, IEEE TNNLS 23(8), 2012.

    >>> import kafflow as kf
    >>> model = kf.KRLST(kernel=kf.Gaussian(width=1.0), noise=0.01)
    >>> _ = model.run([[0.0], [1.0]], [1.0, -1.0])
    >>> _, (near, far) = model.predict([[0.0], [5.0]], return_variance=True)
    >>> bool(far > 10 * near)
    True
    """

    forgetting: Live[Share] = Field(
        0.999, description="The share of its knowledge kept at each sample."
    )
    eviction: Eviction = Field(
        "error_at_center",
        description="The published rule; but unless set, `expected_error_later` if `forgetting` is"
        f" above {_LEAST_FORGETFUL}.",
    )

    def model_post_init(self, context: object) -> None:
        """With next to no forgetting, the published rule lets the centres wander to rare inputs."""
        if "eviction" not in self.model_fields_set and self.forgetting > _LEAST_FORGETFUL:
            vars(self)["eviction"] = "expected_error_later"

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> Tracker:
        """A tracker with no linear part."""
        return Tracker(self, range(inputs), targets)
