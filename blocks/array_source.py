"""The `array_source` block."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from kafflow.errors import DataError
from kafflow.graph.block import Block, InputPath, Ports, Rate, Source, Stream
from kafflow.native import Array

_BYTES_AT_A_TIME = 1 << 19


class ArraySource(Block):
    """Reads a .npy file of shape (samples,) or (samples, channels). Integers become float64."""

    path: InputPath
    rate: Rate = None

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The array's own type and width."""
        source = ArrayFile(self.path)
        return {"output": Stream(source.dtype, source.width, self.rate)}

    def start(self, ports: Ports) -> Source:
        """Read from the start."""
        return ArrayFile(self.path)


class ArrayFile(Source):
    """Reads piece by piece: pages of a memory map would pile up in the process."""

    rows: int

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise DataError(f"{path} must be a regular file")
        try:
            array = np.lib.format.open_memmap(path, mode="r")
        except (ValueError, EOFError, OverflowError) as error:
            raise DataError(
                f"{path} is cut off, or is not a .npy file of numbers: {error}"
            ) from None
        if array.dtype.kind not in "biufc" or array.ndim not in (1, 2) or 0 in array.shape[1:]:
            raise DataError(
                f"{path} must hold numbers as (samples,) or (samples, channels), but holds"
                f" {array.dtype} as {array.shape}"
            )
        self._path, self._stored, self._offset = path, array.dtype, array.offset
        self._by_column = not array.flags.c_contiguous
        self.rows, self.width = len(array), math.prod(array.shape[1:])
        exact = array.dtype.char in "fF"
        self.dtype = np.dtype(
            array.dtype.char if exact else complex if array.dtype.kind == "c" else float
        )

    def read(self) -> Iterator[dict[str, Array]]:
        """The rows, in order."""
        step = max(_BYTES_AT_A_TIME // (self.width * self.dtype.itemsize), 64)
        with self._path.open("rb", buffering=0) as file:

            def values(first: int, count: int) -> Array:
                file.seek(self._offset + first * self._stored.itemsize)
                read = np.empty(count, self._stored)
                if file.readinto(read.data) < read.nbytes:
                    raise DataError(f"{self._path} became shorter while it was being read")
                return read

            for start in range(0, self.rows, step):
                count = min(step, self.rows - start)
                if self._by_column:
                    columns = [values(i * self.rows + start, count) for i in range(self.width)]
                    yield {"output": np.stack(columns, axis=1)}
                else:
                    yield {
                        "output": values(start * self.width, count * self.width).reshape(count, -1)
                    }
