"""Works out the type, width and rate of every stream in a graph."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from kafflow.errors import KafflowError, suggestion
from kafflow.graph.block import MOST_CHANNELS, Block, Stream
from kafflow.graph.planning.wiring import Link, Member
from kafflow.graph.problems import Problems
from kafflow.settings import Location

_GUESS = Stream(np.dtype(np.float32))
_UNOPENED = replace(_GUESS, rate=16000)  # blocks that need a rate can then be compiled
_MOST_PASSES = 16


@dataclass
class Typed:
    """A member with its streams.

    Behind a mistake or an unknown value the streams are `guessed`: checking goes on with them, but
    what they seem to show is not reported. `clocks` names the sources that set the outputs' rate.
    """

    member: Member
    sources: dict[str, tuple[str, str]] = field(default_factory=dict)
    inputs: dict[str, Stream] = field(default_factory=dict)
    outputs: dict[str, Stream] = field(default_factory=dict)
    clocks: frozenset[str] = frozenset()
    guessed: bool = False
    connected: bool = False


def infer(members: Mapping[str, Member], problems: Problems) -> tuple[dict[str, Typed], list[str]]:
    """The typed members in running order, and a note for each source that must be resampled.

    A loop's streams depend on themselves, and resampling a source changes all behind it, so passes
    repeat until nothing changes. Only the last one's mistakes count.
    """
    members, notes = dict(members), list[str]()
    last = _Pass(members, problems, {})
    for _ in range(_MOST_PASSES + len(members)):
        if last.resample:
            members = _resampled(members, last, notes)
        elif not last.unsettled:
            break
        last = _Pass(members, problems, last.feedback)
    for name in last.unsettled:
        last.mistakes.append((members[name].place, "the loop through it changes its own stream"))
    for place, message in last.mistakes:
        problems.add(place, message)
    return {name: each for name, each in last.typed.items() if each.member.runs}, notes


def _resampled(members: dict[str, Member], last: _Pass, notes: list[str]) -> dict[str, Member]:
    """Put a resampler behind each source that needs one, and send the source's readers there."""
    result = {}
    for name, member in members.items():
        links = {
            port: link._replace(block=f"{link.block}.resampled")
            if link.block in last.resample
            else link
            for port, link in member.links.items()
        }
        result[name] = replace(member, links=links)
        if name in last.resample and member.block:
            rate = last.resample[name]
            block = member.block.resampler(name, rate)
            inserted = Member(f"{name}.resampled", type(block), {}, block)  # type: ignore[arg-type]
            inserted.links["input"] = Link(name, None, member.place)
            result[inserted.name] = inserted
            before = next(iter(last.typed[name].outputs.values())).rate
            notes.append(f"{name}: resampled from {before:g} Hz to {rate:g} Hz")
    return result


def _as_taken(block: Block, inputs: Mapping[str, Stream], rate: float | None) -> dict[str, Stream]:
    """A block's inputs at their common rate, and converted to the type that it asks for."""
    numbers = {port: stream for port, stream in inputs.items() if not stream.is_text}
    for port in inputs.keys() - numbers:
        if port.partition(".")[0] not in block.text_ports:
            raise KafflowError(f"{port} is text, but must be numbers")
    dtype = block.input_dtype(numbers) if numbers else None
    converted = {} if dtype is None else dict.fromkeys(numbers, dtype)
    return {
        port: replace(stream, dtype=converted.get(port, stream.dtype), rate=rate)
        for port, stream in inputs.items()
    }


class _Pass:
    """One walk through the members, given a belief about what each loop feeds back."""

    def __init__(
        self, members: Mapping[str, Member], problems: Problems, feedback: Mapping[str, Stream]
    ) -> None:
        self._members, self._problems = members, problems
        self.mistakes: list[tuple[Location, str]] = []
        self.resample: dict[str, float] = {}
        self.typed: dict[str, Typed] = {}
        self.feedback: dict[str, Stream] = {}
        self.unsettled: list[str] = []
        for name, member in members.items():
            typed = Typed(member)
            if member.closes_loop:
                typed.inputs = dict.fromkeys(member.links, feedback.get(name, _GUESS))
            else:
                self._gather(typed)
            self._connect(typed)
            self.typed[name] = typed
        for name, typed in self.typed.items():
            if typed.member.closes_loop:
                converted_inputs = dict(typed.inputs)
                self._gather(typed)
                self.feedback[name] = next(iter(typed.inputs.values()))
                if self.feedback[name] != feedback.get(name, _GUESS):
                    self.unsettled.append(name)
                else:
                    # `_gather` gave the sources' types, which the block may need converted.
                    typed.inputs = converted_inputs

    def _gather(self, typed: Typed) -> None:
        for port, link in typed.member.links.items():
            source = self.typed.get(link.block)
            output = self._output(port, link, source) if source else None
            if source is None or output is None:
                typed.inputs[port], typed.guessed = _GUESS, True
                continue
            typed.sources[port] = (link.block, output)
            typed.inputs[port] = source.outputs[output]
            typed.guessed |= source.guessed
            typed.clocks |= source.clocks

    def _output(self, port: str, link: Link, source: Typed) -> str | None:
        kind = source.member.kind
        if not source.connected and (kind is None or kind.outputs is None):
            return None
        if link.port is None and source.outputs:
            return next(iter(source.outputs))
        if link.port in source.outputs:
            return link.port
        if source.outputs:
            hint = suggestion(link.port, filter(None, source.outputs))
            message = f"{port}: block {link.block!r} has no output {link.port!r}{hint}"
        else:
            message = f"{port}: block {link.block!r} has no outputs"
        self.mistakes.append((link.place, message))
        return None

    def _connect(self, typed: Typed) -> None:
        member = typed.member
        rate = self._common_rate(typed)
        try:
            if member.block is not None:
                typed.inputs = _as_taken(member.block, typed.inputs, rate)
                outputs = member.block.connect(typed.inputs)
                if any(stream.width > MOST_CHANNELS for stream in outputs.values()):
                    raise KafflowError(f"a stream may be at most {MOST_CHANNELS:,} wide")
                if any(stream.newest_first for stream in typed.inputs.values()):
                    outputs = {
                        port: replace(each, newest_first=True) for port, each in outputs.items()
                    }
                typed.outputs, typed.connected = outputs, True
        except (KafflowError, OSError) as error:
            if not typed.guessed and not self._problems.waits(member.place):
                self.mistakes.append((member.place, member.worded(error)))
        if not typed.connected:
            widest = max(typed.inputs.values(), key=lambda stream: stream.width, default=_UNOPENED)
            typed.outputs = dict.fromkeys((member.kind and member.kind.outputs) or (), widest)
            typed.guessed = True
        if any(stream.rate != rate for stream in typed.outputs.values()):
            typed.clocks = frozenset([member.name])

    def _common_rate(self, typed: Typed) -> float | None:
        rates = {port: stream.rate for port, stream in typed.inputs.items() if stream.rate}
        if len(set(rates.values())) <= 1 or typed.guessed:
            return max(rates.values(), default=None)
        clocks = {
            clock: rate
            for port, rate in rates.items()
            for clock in self.typed[typed.sources[port][0]].clocks
        }
        fixed = {rate for clock, rate in clocks.items() if not self._adjustable(clock, rate)}
        followers = typed.member.kind.followers if typed.member.kind else ()
        leading = [rate for port, rate in rates.items() if port not in followers]
        common = max(fixed or leading or rates.values())
        changes = {clock: common for clock, rate in clocks.items() if rate != common}
        if len(fixed) <= 1 and changes:
            self.resample |= changes
        else:
            found = " and ".join(f"{port} at {rate:g} Hz" for port, rate in rates.items())
            message = f"its inputs must have one rate, but it has {found}; add a resample block"
            self.mistakes.append((typed.member.place, message))
        return common

    def _adjustable(self, name: str, rate: float) -> bool:
        block = self._members[name].block
        return block is not None and block.resampler(name, rate) is not None
