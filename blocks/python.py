"""The `python` block."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from pydantic import Field

from kafflow.errors import KafflowError
from kafflow.graph.block import Block, Input, Ports, SampleType, Stream, Transform
from kafflow.native import Array
from kafflow.settings import Count


class Python(Block):
    """Calls your function on each buffer, from (rows, width) to (rows, width).

    In a graph file, write `function: !python module:name` and pass `--allow-python`; the module
    may lie beside the file. State that the function keeps is not saved or reset.
    """

    to_speed_up = "make its function faster, or raise --buffer"

    input: Input
    function: Callable[[Any], Any] = Field(description="With one channel, it may return (rows,).")
    width: Count | None = Field(None, description="The output's width, if not the input's.")
    dtype: SampleType | None = Field(None, description="The output's type, if not the input's.")

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The stream as declared."""
        given = inputs["input"]
        dtype = np.dtype(self.dtype or given.dtype)
        return {"output": Stream(dtype, self.width or given.width, given.rate)}

    def start(self, ports: Ports) -> Transform:
        """Wrap the function."""
        return _Call(self.function, ports.outputs["output"])


class _Call(Transform):
    def __init__(self, function: Callable[[Any], Any], stream: Stream) -> None:
        self._function, self._stream = function, stream

    def apply(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        rows, stream = arrays["input"], self._stream
        try:
            result = np.asarray(self._function(rows))
        except Exception as error:
            raise KafflowError(f"its function raised {type(error).__name__}: {error}") from error
        table = result[:, np.newaxis] if result.ndim == 1 else result
        expected = (len(rows), stream.width)
        if table.shape != expected or not np.can_cast(table.dtype, stream.dtype, "same_kind"):
            raise KafflowError(
                f"its function must return {stream.dtype} of shape {expected},"
                f" but returned {result.dtype} of shape {result.shape}"
            )
        return {"output": table.astype(stream.dtype)}
