"""What a receiver must remember of each sender."""

import json
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter

from kafflow.native import Array
from kafflow.net import wire
from kafflow.net.packing import Unpacker
from kafflow.net.wire import Greeting, Head, Layout, Mark

_LENGTH = struct.Struct("<I")
_Index = Annotated[int, Field(ge=0, le=wire.MOST_INDEX)]
_Digest = Annotated[int, Field(ge=0, lt=1 << 64)]
_SAVED_ACCOUNTS = TypeAdapter(
    list[tuple[str, int, float, _Index, tuple[_Index, _Digest], bool]],
    config=ConfigDict(defer_build=True),
)


@dataclass
class Account:
    """One sender's stream. Its rows are numbered on from `offset`, after those of earlier runs."""

    name: str
    origin: int
    tolerance: float
    unpacker: Unpacker
    offset: int = 0
    mark: Mark = field(default_factory=Mark)
    ended: bool = False


class Ledger:
    """The accounts, by name.

    While it is `tracing`, it keeps each frame that changed them, less any rows that it can do
    without. A snapshot and the traces since then give the accounts back. One that `adopts` takes
    a new sender from the middle of a stream whose start cannot be had again.
    """

    def __init__(self, layout: Layout, unpacker: type[Unpacker], adopts: bool) -> None:
        self._layout, self._unpacker, self._adopts = layout, unpacker, adopts
        self.accounts: dict[str, Account] = {}
        self.tracing = False
        self._trace: list[wire.Bytes] = []

    def compile(self) -> None:
        """Compile what the unpackers use."""
        self._unpacker(self._layout, Greeting()).compile()

    def _note(self, frame: wire.Bytes) -> None:
        if self.tracing:
            self._trace += _LENGTH.pack(len(frame)), frame

    def open(self, name: str, head: Head, greeting: Greeting, hello: memoryview) -> Account:
        """A sender's account. A run that cannot repeat the last one's rows follows on from them."""
        before = self.accounts.get(name)
        if before and before.origin == greeting.origin and before.mark.rows:
            return before
        offset = before.offset + before.mark.rows if before else 0
        if offset >= wire.MOST_INDEX:
            raise wire.WireError("its earlier runs have used up the indices")
        if before and before.tolerance == greeting.tolerance:
            unpacker = before.unpacker
            unpacker.reset()
        else:
            unpacker = self._unpacker(self._layout, greeting)
        account = self.accounts[name] = Account(name, greeting.origin, greeting.tolerance, unpacker)
        account.offset = offset
        if head.first == 0 or (greeting.origin and self._adopts):
            account.mark = head.mark
        self._note(hello)
        return account

    def enter(self, account: Account, head: Head, frame: memoryview, start: int) -> None:
        """Record a frame as taken. Its body begins at `start`."""
        account.mark, account.ended = head.mark, head.kind == wire.END
        if self.tracing:
            self._note(frame if self._unpacker.remembers else frame[:start])

    def trace(self) -> bytes:
        """The changes since the last call."""
        trace, self._trace = self._trace, []
        return b"".join(trace)

    def recall(self, trace: bytes) -> None:
        """Make the changes of a trace again."""
        for frame in _frames(memoryview(trace)):
            head, (name, _, start) = wire.read_head(frame), wire.read_label(frame)
            if head.kind == wire.HELLO:
                self.open(name, head, wire.read_greeting(frame[start:]), frame)
                continue
            if head.rows and self._unpacker.remembers:
                self.accounts[name].unpacker.unpack(head, frame[start:])
            self.enter(self.accounts[name], head, frame, start)
        self._trace.clear()

    def snapshot(self) -> dict[str, Array]:
        """The accounts, as JSON and the unpackers' bytes."""
        accounts = self.accounts.values()
        plain = [
            [each.name, each.origin, each.tolerance, each.offset, each.mark, each.ended]
            for each in accounts
        ]
        unpackers = np.zeros((0, 0), np.uint8)
        for row, each in enumerate(accounts):
            remembered = np.frombuffer(each.unpacker.snapshot(), np.uint8)
            unpackers = unpackers if row else np.empty((len(accounts), len(remembered)), np.uint8)
            unpackers[row] = remembered
        return {"accounts": np.array(json.dumps(plain).encode()), "unpackers": unpackers}

    def restore(self, saved: Mapping[str, Array]) -> None:
        """Fill an empty ledger from a snapshot."""
        accounts = _SAVED_ACCOUNTS.validate_json(saved["accounts"].item())
        each_account = zip(accounts, saved["unpackers"], strict=True)
        for (name, origin, tolerance, offset, mark, ended), remembered in each_account:
            unpacker = self._unpacker(self._layout, Greeting(tolerance=tolerance))
            unpacker.restore(remembered.tobytes())
            account = Account(name, origin, tolerance, unpacker, offset, Mark(*mark), ended)
            self.accounts[name] = account


def _frames(trace: memoryview) -> Iterator[memoryview]:
    while trace:
        end = _LENGTH.size + _LENGTH.unpack_from(trace)[0]
        yield trace[_LENGTH.size : end]
        trace = trace[end:]
