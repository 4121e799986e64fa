"""A source whose rows come as messages, whenever their senders like."""

import logging
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from kafflow.blocks.parts.inbox import Inbox
from kafflow.blocks.parts.key_limits import KeyLimits
from kafflow.blocks.parts.listening_pump import ListeningPump
from kafflow.blocks.parts.rejects import SUFFIX, RejectsFile
from kafflow.graph.block import Report, Source
from kafflow.graph.edges.pump import Pump
from kafflow.graph.planning.plan import Stage
from kafflow.graph.saving.state_folder import first_output
from kafflow.native import Array
from kafflow.tables.messages import RECEIVED, Layout, Message, MessageReader, Rejection

_MOST_REASONS = 3
_log = logging.getLogger(__name__)


def arrived(payload: bytes, **envelope: str) -> Message:
    """A message that has come just now."""
    now = datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
    return Message(payload, {RECEIVED: now, **envelope})


def replace_unprintable(text: str) -> str:
    """A sender's text without the control characters that a terminal would interpret."""
    return "".join(c if c.isprintable() else "?" for c in text)


class Listener(Source):
    """A thread fills its `inbox`, so that nothing is missed while the graph is busy.

    One that `acknowledges` is sent again whatever it has not acknowledged.
    """

    fleeting = endless = True
    acknowledges = False
    inbox: Inbox[Any]

    def __init__(self, name: str, layout: Layout, rejects_path: Path | None) -> None:
        self.name, self.inbox = name, Inbox()
        self.rejects, self.key_limits = RejectsFile(name, rejects_path), KeyLimits()
        self._rejections: list[Rejection] = []
        self._reader = MessageReader(layout, self._rejections.append)
        self._reasons: list[str] = []
        self._rows = self._refused = 0

    def bind_graph(self, stages: Mapping[str, Stage]) -> None:
        """Find the key limits of its readers, and the default path of its rejects file."""
        self.key_limits.bind_graph(self.name, stages)
        output = first_output(stages)
        # /dev/stdout can be a regular file, but nothing belongs beside it.
        if output and not self.rejects.path and not output.absolute().is_relative_to("/dev"):
            self.rejects.path = output.with_name(output.stem + SUFFIX)

    def pump(self) -> type[Pump]:
        """Its own kind."""
        return ListeningPump

    def open(self, kept: bool) -> None:
        """Start to receive. If its state is `kept`, a later run may carry on from this one."""
        raise NotImplementedError

    def close(self) -> None:
        """Receive no more."""
        raise NotImplementedError

    def take(self) -> tuple[dict[str, Array], bytes]:
        """The rows of some messages that have come, if any; and a trace of them for `recall`."""
        return self.parse(self.inbox.take()), b""

    def parse(self, items: Sequence[Message | Rejection]) -> dict[str, Array]:
        """The rows of some messages. The rejected ones are on disk when it returns."""
        self._rejections += [item for item in items if isinstance(item, Rejection)]
        messages = [item for item in items if isinstance(item, Message)]
        arrays = self._reader.read(messages, self.key_limits.admit_row if self.key_limits else None)
        self._rows += len(arrays.get("time", ()))
        if self._rejections:
            self._save_rejections()
        return arrays

    def _save_rejections(self) -> None:
        for rejection in self._rejections[: _MOST_REASONS - len(self._reasons)]:
            self._reasons.append(replace_unprintable(rejection.reason))
            _log.warning("%s: a message was refused: %s", self.name, self._reasons[-1])
        self.rejects.append(self._rejections)
        self._refused += len(self._rejections)
        self._rejections.clear()

    @property
    def owes(self) -> bool:
        """Whether something that was taken awaits `acknowledge`."""
        return False

    def acknowledge(self) -> None:
        """Be told that all that was taken is safe."""

    def recall(self, trace: bytes) -> None:
        """Be told of messages that an earlier run took."""

    def snapshot(self) -> dict[str, Array]:
        """What it remembers."""
        return self.key_limits.snapshot()

    def restore(self, saved: Mapping[str, Array]) -> None:
        """Carry on from a snapshot."""
        self.key_limits.restore(saved)
        self.key_limits.add_keys_of_models()

    def wait(self, seconds: float) -> None:
        """Wait for a message."""
        self.inbox.wait(seconds)

    def report(self) -> Report:
        """What came, and what was left out."""
        notes = [f"a message was refused: {reason}" for reason in self._reasons]
        if self.rejects.written_path:
            notes.append(f"the refused messages are kept in {self.rejects.written_path}")
        if self.inbox and not self.acknowledges:
            notes.append(f"the run ended before the last {len(self.inbox):,} messages were read")
        return Report({"rows": self._rows, "refused": self._refused}, notes)
