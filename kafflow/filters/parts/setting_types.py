"""Settings that mean the same in several filters. Each filter gives its own default."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from kafflow.errors import UsageError
from kafflow.settings import Count, Index, Live, NonNegative, Number, Positive, Share

NormalizedStep = Annotated[
    Live[Positive], Field(lt=2, description="The share of each error that is corrected.")
]
ProjectionStep = Annotated[
    Live[Positive], Field(lt=2, description="The share of the projection that is taken.")
]
Forgetting = Annotated[
    Live[Number], Field(ge=0.5, le=1, description="The weight left after a sample.")
]
StepRegularization = Annotated[Positive, Field(description="Added to the step's denominator.")]
Quantization = Annotated[
    Live[NonNegative], Field(description="The distance within which inputs merge.")
]
Coherence = Annotated[
    Live[Share], Field(description="An input more like a centre than this is not added.")
]
Selection = Annotated[Count, Field(le=4096, description="How many centres each sample moves.")]
Positions = Annotated[tuple[Index, ...], Field(min_length=1)] | None


def chosen_inputs(name: str, positions: Positions, inputs: int) -> Sequence[int]:
    """The positions that a setting gives, or else all. Each must be that of an input."""
    if positions and max(positions) >= inputs:
        raise UsageError(f"{name} has {max(positions)}, but the inputs are 0 to {inputs - 1}")
    return positions or range(inputs)
