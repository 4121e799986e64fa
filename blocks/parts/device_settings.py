"""The settings that the blocks for sound devices share."""

from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field

from kafflow.graph.block import Stream
from kafflow.settings import Count, Positive, digits_as_text

SAMPLES = np.dtype(np.float32)
DEFAULT_RATE = 48_000
DEFAULT_LATENCY_MS = 40

DeviceName = Annotated[
    str | None,
    BeforeValidator(digits_as_text, json_schema_input_type=int | str | None),
    Field(description="Part of a name from `kafflow devices`, or its number; else the default."),
]
Channels = Annotated[Count, Field(le=256, description="How many channels to record.")]
Duration = Annotated[Positive | None, Field(le=1e9, description="How long to record, in seconds.")]
Latency = Annotated[
    Positive,
    Field(le=1000, description="The audio kept in hand against late buffers. More is safer."),
]


def rows_in(duration_s: float | None, stream: Stream) -> int | None:
    """The length of a recording, if it has one."""
    return None if duration_s is None else round(duration_s * stream.known_rate())
