"""The Python side of edge blocks: moves rows between trays and files, functions or callers."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from kafflow.arguments import Labels
from kafflow.errors import DataError
from kafflow.graph.block import Caller, Device, Sink, Source, Transform
from kafflow.graph.edges.outputs import Backup, Output, OutputScope, enter_scope
from kafflow.graph.edges.pump import Pump, row_count
from kafflow.native import Array

_log = logging.getLogger(__name__)


class SourcePump(Pump):
    """Reads ahead by one piece; in a live graph, by a tray. It is `idle` while nothing comes."""

    edge: Source
    idle = False
    _pieces: Iterator[Mapping[str, Array] | None] | None = None
    _exhausted = False

    def __init__(self, edge: Source, buffer: int) -> None:
        super().__init__(edge, buffer)
        self.endless = edge.endless

    def serve(self) -> bool:
        """Read on if the feed is hungry."""
        feed, self.idle = self.feed, False
        if feed.ended or not feed.hungry:
            return feed.refill()
        if self._pieces is None and not feed.empty:
            # After a restore, the place to read from is known once the saved rows are through.
            return False
        if (arrays := self._next_piece()) is not None:
            self._give(arrays)
            return True
        if self._exhausted and feed.empty and not self.awaits_checkpoint:
            feed.end()
        return feed.ended

    def _next_piece(self) -> Mapping[str, Array] | None:
        self._pieces = self._pieces or self._read_from(self._rows_to_skip())
        for arrays in self._pieces:
            self.idle = arrays is None
            return arrays
        self._exhausted = True
        return None

    def _rows_to_skip(self) -> int:
        return self.feed.node.position

    def _give(self, arrays: Mapping[str, Array]) -> None:
        self.feed.give(arrays)

    def _read_from(self, row: int) -> Iterator[Mapping[str, Array] | None]:
        for arrays in self.edge.read():
            if arrays is None:
                yield None
                continue
            if row < row_count(arrays):
                yield {port: rows[row:] for port, rows in arrays.items()}
            row = max(row - row_count(arrays), 0)


class SinkPump(Pump):
    """Writes whatever has arrived.

    Attributes:
        resume_at: The sink's position after the last row.
        outputs: The files that the sink has opened.
        backups: The earlier files that those have replaced.
    """

    edge: Sink
    resume_at = 0
    is_open = False
    outputs: Sequence[Output] = ()
    backups: frozenset[Backup] = frozenset()
    _saved_reopen_count = 0

    def open(self) -> None:
        """Open the sink, unless it is open."""
        if self.is_open:
            return
        for output in self.outputs if self.resume_at and not self.edge.unresumable else ():
            if output.has_changed_since_close():
                raise DataError(f"{output.path} has changed or gone since the graph was stopped")
        scope = OutputScope(self.is_reproducible)
        self.outputs = scope.outputs
        with enter_scope(scope):
            self.edge.open(self.resume_at)
        self.is_open = True
        self._collect_backups()

    def _collect_backups(self) -> None:
        self.backups |= {output.backup for output in self.outputs if output.backup}

    def back_up(self, path: Path) -> None:
        """Move the file at `path` aside, if it is the earlier file of one of the outputs."""
        if path.exists() and any(output.path.resolve() == path for output in self.outputs):
            self.backups |= {Backup.create(path)}

    def get_notes(self) -> list[str]:
        """Return where the earlier files are."""
        return [
            f"the earlier output is kept as {backup.path} until a run completes"
            for backup in sorted(self.backups)
            if Path(backup.path).exists()
        ]

    def delete_backups(self) -> None:
        """Delete the earlier files, as the run has completed."""
        for backup in self.backups:
            backup.delete()
        self.backups = frozenset()

    def flush(self, durable: bool) -> None:
        """Have what was written outlast this process; and if `durable`, a power cut."""
        if not self.is_open:
            return
        self._verify_outputs()
        if (position := self.edge.flush()) is not None:
            self.resume_at = position
        self.commit(durable)

    def commit(self, durable: bool) -> None:
        """The same for what the sink has flushed already. It may go on writing meanwhile."""
        for output in self.outputs:
            output.commit(durable)
        self._collect_backups()

    @property
    def awaits_checkpoint(self) -> bool:
        """Whether a file has been reopened, so that the last checkpoint no longer describes it."""
        return self._count_reopens() != self._saved_reopen_count

    def saved(self, written: bool) -> None:
        """Record that the checkpoint describes the present files."""
        self._saved_reopen_count = self._count_reopens()

    def _count_reopens(self) -> int:
        return sum(output.reopen_count for output in self.outputs)

    def close(self, failed: bool) -> None:
        """Close the sink, if it is open."""
        if self.is_open:
            self.is_open = False
            self.edge.close(failed)
            for output in self.outputs if failed else ():
                output.clean_up(has_rows=self.resume_at > 0)
            for note in self.get_notes() if failed else ():
                _log.warning("%s", note)

    def _verify_outputs(self) -> None:
        for output in self.outputs:
            output.verify()

    def serve(self) -> bool:
        """Write the out-tray."""
        moved = False
        for arrays in self.tray.drain():
            self._verify_outputs()
            self.resume_at = self.edge.write(arrays)
            moved = True
        return moved


class TransformPump(Pump):
    """Calls a Python function, one buffer at a time."""

    edge: Transform

    def serve(self) -> bool:
        """Transform the out-tray into the feed, once that is hungry."""
        feed = self.feed
        if feed.ended or not feed.hungry:
            return feed.refill()
        finished = self.collector.finished
        pieces: list[Mapping[str, Array]] = []
        for arrays in self.tray.drain():
            pieces += [self.edge.apply(each) for each in self._buffers(arrays)]
        if not pieces:
            if finished and feed.empty:
                feed.end()
            return feed.ended
        if len(pieces) == 1:
            feed.give(pieces[0])
        else:
            feed.give({port: np.concatenate([each[port] for each in pieces]) for port in pieces[0]})
        return True

    def _buffers(self, arrays: Mapping[str, Array]) -> list[Mapping[str, Array]]:
        if (count := row_count(arrays)) <= self._buffer:
            return [arrays]
        return [
            {port: rows[start : start + self._buffer] for port, rows in arrays.items()}
            for start in range(0, count, self._buffer)
        ]


class CallerPump(Pump):
    """Serves an inlet or an outlet of `Graph.process`.

    An inlet's `labels` are the column names of the first table that it was given.
    """

    repeatable = False
    labels: Labels | None = None

    def __init__(self, edge: Caller, buffer: int) -> None:
        super().__init__(edge, buffer)
        self.collected: list[Array] = []

    def serve(self) -> bool:
        """Pass on the caller's rows, or set aside those for the caller."""
        if self.feed:
            return self.feed.refill()
        if self.tray.ring.empty:
            return False
        self.collected.append(self.take().copy())
        return True

    @property
    def is_busy(self) -> bool:
        """Whether some of the caller's rows are still to go in."""
        return self.feed is not None and not self.feed.empty

    def snapshot(self) -> dict[str, Array]:
        """Return the labels as JSON."""
        return {"labels": np.array(json.dumps(self.labels))} if self.labels else {}

    def restore(self, saved: Mapping[str, Array]) -> None:
        """Load the labels, if the snapshot has any."""
        if "labels" in saved:
            self.labels = tuple(json.loads(str(saved["labels"])))

    def take(self) -> Array:
        """Empty the out-tray. The view lasts until the schedule next runs.

        Only one thread uses this tray, so it is wound back, and its rows never wrap round.
        """
        rows = self.tray.arrays["input"][: self.tray.ring.last]
        self.tray.ring.last = 0
        return rows


class DevicePump(Pump):
    """Holds the trays of a sound device, whose callback serves them."""

    edge: Device
    repeatable = False

    def serve(self) -> bool:
        """Python has nothing to move."""
        return False

    def share(self, shared: bool) -> None:
        """A device's trays are always shared."""
