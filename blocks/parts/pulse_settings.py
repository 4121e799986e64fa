"""The settings of a transmitter's pulse and of the filter that matches it."""

from typing import Annotated

from pydantic import Field

from kafflow.settings import Count, Settings, Share


class PulseSettings(Settings):
    """A root-raised-cosine pulse."""

    rolloff: Share = Field(
        0.25, description="The bandwidth beyond the symbol rate, as a share of it."
    )
    span_symbols: Annotated[Count, Field(ge=2, le=256)] = Field(
        32, description="The pulse's length. Half of it is held back."
    )
