"""A block that keeps one model for each key of a table."""

import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from kafflow.blocks.parts.streams import one_channel, real_as
from kafflow.errors import DataError
from kafflow.graph.block import Block, Input, Ports, Report, State, Stream
from kafflow.native import (
    Array,
    Remembered,
    Struct,
    StructList,
    Window,
    aligned_zeros,
    compiled,
    inlined,
)
from kafflow.native.calls import link_entries
from kafflow.native.memory import memory_limit
from kafflow.native.rewind import memory_of
from kafflow.sensing.clock import Clock
from kafflow.settings import Count

Light = Annotated[bool, Field(description="Smaller and faster models, which err a little more.")]

MAX_KEY_COUNT = 10_000
_KEY_FIELDS = ("keys", "hashes")
_FLOAT = np.dtype(float)
_FINGERPRINT_FACTOR = math.pi / 3
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)


class KeyedBlock(Block):
    """The settings of a block that works on the series of a log."""

    text_ports = ("key",)
    followers = ("time", "key")
    incidental = ("max_keys",)
    padding = math.nan

    time: Input | None = Field(None, description="Each row's time; dates give it the calendar.")
    key: Input | None = Field(None, description="Rows with the same key are one series.")
    max_keys: Count = Field(
        1000,
        le=MAX_KEY_COUNT,
        description="A further key stops the run, or is rejected by an MQTT or serial source.",
    )
    share: bool = Field(False, description="Start a new key from the key with most rows so far.")
    light: Light = False

    def input_dtype(self, inputs: Mapping[str, Stream]) -> np.dtype[Any]:
        """Times need all of float64's digits."""
        return real_as(inputs, _FLOAT)

    @staticmethod
    def result(inputs: Mapping[str, Stream], *single: str) -> Stream:
        """A stream of one number for each row, once `time` and these ports are seen to be such."""
        one_channel(inputs, *single, "time")
        return Stream(_FLOAT, 1, next(iter(inputs.values())).rate)


def is_dated(ports: Ports) -> bool:
    """Whether the rows come with dates."""
    return "time" in ports.inputs and ports.inputs["time"].dated


class Member(Struct):
    """One key's model. All members read and write the same windows, each at its own rows."""

    clock: Clock
    value: Window
    rows: Remembered[int]

    def __init__(self, value: Window) -> None:
        self.clock, self.value = Clock(), value

    def take(self, t: int, time: float, steps: float) -> None:
        """Fill row t of the outputs. See `Clock.advance` for `steps`."""
        raise NotImplementedError

    def inherit(self, other: Self) -> None:
        """Start from what another key has taught."""
        raise NotImplementedError


class Keyed(State):
    """Hands each row to its key's member. At a new key it stops, for Python to build one.

    `build` is given the block with its settings of that moment. With `is_limited_by_source`, the
    source of the keys enforces `max_keys`.
    """

    lockstep: ClassVar[bool] = False
    row_for_row: ClassVar[bool] = True

    members: StructList[Member]
    values: StructList[Window]
    key: Window
    time: Window
    output: Window
    keys: Remembered[Array]
    hashes: Remembered[Array]
    count: Remembered[int]
    out_of_turn: Remembered[int]
    waiting: bool

    def __init__(self, block: KeyedBlock, ports: Ports, build: Callable[[Any], Member]) -> None:
        self._block, self._build = block, build
        self.members = StructList([build(block)])
        self._member_bytes = sum(array.nbytes for array in memory_of(self.members[0]))
        self.values = StructList(
            w for port, w in ports.input.items() if port not in block.followers
        )
        self.key = ports.input.get("key", Window(1, float)).viewed_as(float)
        self.time, self.output = (
            ports.input.get("time", Window(1, float)),
            next(iter(ports.output.values())),
        )
        # The shapes do not depend on `max_keys`, so a restart or a reload may change it.
        capacity = MAX_KEY_COUNT if "key" in ports.input else 1
        self.keys = aligned_zeros((capacity, self.key.samples.shape[1]), np.uint64)
        self.hashes = aligned_zeros(capacity, np.uint64)
        self.is_limited_by_source = False

    def limits(self) -> Mapping[str, int]:
        """Each key has a member."""
        return {"count": len(self.members)}

    def snapshot(self) -> dict[str, Array]:
        """The unused rows of the key table are left out."""
        snapshot = super().snapshot()
        return snapshot | {name: snapshot[name][: len(self.members)].copy() for name in _KEY_FIELDS}

    def restore(self, snapshot: Mapping[str, Array]) -> None:
        """Build and fill all saved members, even if `max_keys` is now lower than their count."""
        capacity = len(self.keys)
        while f"members.{len(self.members)}.rows" in snapshot and len(self.members) < capacity:
            self._add()
        count, resized = len(self.members), dict(snapshot)
        for name in _KEY_FIELDS:
            saved = snapshot.get(name)
            if saved is None or not saved.ndim or len(saved) < count:
                raise DataError(f"its {name} is missing, or has fewer than {count:,} rows")
            resized[name] = np.zeros((capacity, *saved.shape[1:]), saved.dtype)
            resized[name][:count] = saved[:count]
        super().restore(resized)

    @property
    def needs_attending(self) -> bool:
        """Only for a second key."""
        return self._block.key is not None

    def attend(self) -> bool:
        """Build the member that `step` waits for."""
        if not self.waiting:
            return False
        limit = len(self.keys) if self.is_limited_by_source else self._block.max_keys
        if len(self.members) >= limit:
            raise DataError(f"there are more than {limit:,} keys; check `key`, or raise `max_keys`")
        self.waiting, veteran = False, max(self.members, key=lambda member: member.rows)
        self._add()
        if self._block.share:
            self.members[-1].inherit(veteran)
        return True

    def _add(self) -> None:
        with memory_limit(spent=len(self.members) * self._member_bytes):
            member = self._build(self._block)
        link_entries(member)
        self.members = StructList([*self.members, member])

    def report(self) -> Report:
        """The keys, and the rows that were out of turn."""
        report = Report({"keys": self.count} if self.count > 1 else {})
        if self.out_of_turn:
            report.notes.append(
                f"late or repeated rows, which taught nothing: {self.out_of_turn:,}"
            )
        return report

    @compiled
    def step(self, count: int) -> tuple[int, int]:
        """Go through the rows, up to one whose key has no member yet."""
        count, times = min(count, len(self.output.samples)), self.time.samples
        for t in range(count):
            index = self._find(t) if len(self.key.samples) else 0
            if index == len(self.members):
                self.waiting = True
                return t, t
            member, time = self.members[index], times[t, 0] if len(times) else math.nan
            steps = member.clock.advance(time, self._fingerprint(t))
            self.out_of_turn += steps == 0
            member.take(t, time, steps)
            member.rows += 1
        return count, count

    @inlined
    def _fingerprint(self, t: int) -> float:
        total = 0.0
        for window in self.values:
            for value in window.samples[t]:
                total = total * _FINGERPRINT_FACTOR + (0.0 if math.isnan(value) else value)
        return total

    @inlined
    def _find(self, t: int) -> int:
        """The key's position. A new key takes the next, if a member is ready there."""
        key, keys, digest = self.key.samples[t].view(np.uint64), self.keys, np.uint64(0)
        for word in key:
            digest = (digest ^ word) * _HASH_FACTOR
        for index in range(self.count):
            if self.hashes[index] == digest and _equal(keys[index], key):
                return index
        index = self.count
        if index < len(self.members):
            for k in range(len(key)):
                keys[index, k] = key[k]
            self.hashes[index], self.count = digest, index + 1
        return index


@inlined
def _equal(first: Array, second: Array) -> bool:
    equal = True
    for k in range(len(first)):
        equal &= first[k] == second[k]
    return equal
