"""What a run tells its caller: its progress, and how it went."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

Figures = dict[str, float | int | str]
"""A block's figures. A name may end in its unit, as `snr_db` does."""

Progress = Callable[[int, int | None], object]
"""Is called with the samples so far, and their total if that is known."""


@dataclass
class Summary:
    """How a run went. `complete` is false if it was stopped before its sources ended."""

    complete: bool
    samples: int
    seconds: float
    figures: dict[str, Figures]
    notes: list[str]

    @classmethod
    def joined(cls, parts: Sequence[Summary]) -> Summary:
        """One summary from those of a graph's nodes."""
        return cls(
            complete=all(part.complete for part in parts),
            samples=parts[0].samples if parts else 0,
            seconds=max((part.seconds for part in parts), default=0),
            figures={block: figures for part in parts for block, figures in part.figures.items()},
            notes=[note for part in parts for note in part.notes],
        )
