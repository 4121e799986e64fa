"""The setting that all filters share which can standardise their samples."""

from pydantic import Field

from kafflow.filters.base import Filter


class ScalingFilter(Filter):
    """A filter that can find the scales of its data."""

    labels: bool = Field(
        False, description="The targets are classes, -1 or 1: none is scaled, or an outlier."
    )

    def takes_labels(self) -> bool:
        """Whether the targets are classes."""
        return self.labels
