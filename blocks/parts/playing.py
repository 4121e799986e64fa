"""What the blocks that play a stream share."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kafflow.blocks.parts.device_settings import SAMPLES
from kafflow.graph.block import Block, Input, Stream


class Player(Block):
    """A block that sends its input to a sound device."""

    input: Input

    def input_dtype(self, inputs: Mapping[str, Stream]) -> np.dtype[Any] | None:
        """Devices take float32. A complex stream is left as it is, for `connect` to refuse."""
        return None if inputs["input"].dtype.kind == "c" else SAMPLES

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The input must be audio. The device is not looked for until the graph runs."""
        inputs["input"].real_only().known_rate()
        return {}
