"""The files of symbols that a receiver knows beforehand."""

from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import Field

from kafflow.blocks.capture_source import CaptureSource
from kafflow.comms.alphabet import Alphabet, Modulation
from kafflow.errors import DataError, UsageError
from kafflow.graph.block import InputPath, Stream
from kafflow.native import Array
from kafflow.settings import Count, Settings

FEWEST_SYMBOLS = 64
MOST_SYMBOLS = 1 << 26


def read_symbols(path: Path, first: int | None = None) -> Array:
    """The numbers in a file, or its first few."""
    pieces, count = [], 0
    for piece in CaptureSource(path=path).pieces():
        pieces.append(piece[:, 0])
        count += len(piece)
        if first and count >= first:
            break
        if count > MOST_SYMBOLS:
            raise DataError(f"{path} has more than {MOST_SYMBOLS:,} symbols, which is the limit")
    symbols = np.concatenate(pieces or [np.zeros(0)])[:first]
    if not np.isfinite(symbols).all():
        raise DataError(f"{path}: symbol {np.isfinite(symbols).argmin() + 1:,} is missing")
    return symbols


class TrainingSettings(Settings):
    """The symbols that a transmission starts with."""

    training: InputPath = Field(description="The first symbols sent, as `capture_source` reads.")
    training_symbols: Count | None = Field(None, description="Use only so many of the training.")
    modulation: Modulation | None = Field(
        None, description="The alphabet, if the training does not show all of it."
    )

    @cached_property
    def known(self) -> tuple[Alphabet, Array]:
        """The alphabet, and the training as indices into it."""
        symbols = read_symbols(self.training, self.training_symbols)
        try:
            if len(symbols) < FEWEST_SYMBOLS:
                raise DataError(f"it has {len(symbols)} symbols, but {FEWEST_SYMBOLS} are needed")
            alphabet = Alphabet.found_in(symbols, self.modulation)
        except DataError as error:
            raise DataError(f"the training, {self.training}: {error}") from None
        return alphabet, alphabet.nearest(symbols)

    def check_carries(self, stream: Stream) -> None:
        """Refuse a stream that cannot carry the alphabet."""
        if self.known[0].is_complex and stream.dtype.kind != "c":
            raise UsageError(
                "the training symbols are complex, but the capture is real; give both I and Q, as"
                " complex numbers or as two columns"
            )
