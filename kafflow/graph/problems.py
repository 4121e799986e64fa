"""The mistakes in a graph, gathered so that all are reported at once."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from kafflow.errors import UsageError
from kafflow.graph.attribution import OptionIndex
from kafflow.graph.reading.parameters import flag
from kafflow.settings import Location

_MOST_SHOWN = 100


class GraphError(UsageError):
    """A graph has mistakes. `mistakes` holds a line for each."""

    def __init__(self, mistakes: Iterable[str]) -> None:
        self.mistakes = list(mistakes)
        super().__init__(self.mistakes)

    def __str__(self) -> str:
        more = len(self.mistakes) - _MOST_SHOWN
        return "\n".join(self.mistakes[:_MOST_SHOWN] + [f"and {more} more"] * (more > 0))


def _enclosing(place: Location) -> list[Location]:
    return [place[:length] for length in range(len(place), -1, -1)]


def _within(place: Location, outer: Location) -> bool:
    return place[: len(outer)] == outer


def remove_setting_name(message: str, location: Location) -> str:
    """A validation error's `message` without the dotted name of the setting at `location`."""
    return message.removeprefix(".".join(map(str, location[2:])) + " ")


@dataclass
class Problems:
    """Collects mistakes by their place in a graph's description.

    `lines` gives the line of each place, if there is a file. `unknown` holds the places whose
    values are not to be had, because they wait for a parameter or were refused already.
    `origins` gives the file and line of each place within a subgraph, whose own `lines` entry is
    that of the block which uses it. `options` gives the options that supply each setting.
    If the graph `is_shipped`, its user did not write the file, so errors name those options.
    """

    file: str | None = None
    lines: dict[Location, int] = field(default_factory=dict)
    unknown: set[Location] = field(default_factory=set)
    found: list[tuple[int, str]] = field(default_factory=list)
    origins: dict[Location, tuple[str | None, int]] = field(default_factory=dict)
    options: OptionIndex = field(default_factory=OptionIndex)
    is_shipped: bool = False
    from_command_line: bool = True

    def format_option(self, name: str) -> str:
        """An option's name as the caller writes it: a command-line flag or a Python keyword."""
        return flag(name) if self.from_command_line else name

    def add(self, place: Location, message: str, line: int | None = None) -> None:
        """Record a mistake, unless its place is unknown."""
        if self.unknown.intersection(_enclosing(place)):
            return
        self.found.append((line or self._line(place), self._format_error(place, message, line)))

    def _format_error(self, location: Location, message: str, line: int | None) -> str:
        if self.is_shipped and (names := self.options.find_causes(location, message)):
            reason = re.sub("^must be (of )?", "expected ", remove_setting_name(message, location))
            return f"{', '.join(map(self.format_option, names))}: {reason}"
        if len(location) > 1 and location[0] in ("blocks", "params"):
            kind = "block" if location[0] == "blocks" else "parameter"
            message = f"{kind} {location[1]!r}: {message}"
        file, own_line = self._origin(location)
        return f"{file}:{line or own_line}: {message}" if file and not self.is_shipped else message

    def _nearest(self, place: Location) -> Location:
        return next((outer for outer in _enclosing(place) if outer in self.lines), ())

    def _line(self, place: Location) -> int:
        return self.lines.get(self._nearest(place), 1)

    def _origin(self, place: Location) -> tuple[str | None, int]:
        return self.origins.get(self._nearest(place), (self.file, self._line(place)))

    def take_from(self, inner: Problems, place: Location) -> None:
        """Take over the mistakes in the file of the subgraph at a place."""
        self.found += [(self._line(place), message) for _, message in sorted(inner.found)]
        inner.found = []

    def adopt(
        self, other: Problems, source: Location, target: Location, value: Any, at: Location
    ) -> None:
        """Know of `target` all that `other` knows of `source`, and order its mistakes `at`."""
        moved = {target + each[len(source) :] for each in other.unknown if _within(each, source)}
        self.unknown -= {each for each in self.unknown if _within(each, target)}
        self.unknown |= moved
        line = self._line(at)
        waiting: list[tuple[Location, Any]] = [((), value)]
        while waiting:
            below, held = waiting.pop()
            self.origins[target + below] = self._get_adopted_origin(other, source + below, at)
            self.lines[target + below] = line
            items = held.items() if isinstance(held, Mapping) else ()
            waiting += [((*below, key), item) for key, item in items]
            if isinstance(held, list) and (*source, *below, 0) in other.lines:
                waiting += [((*below, index), item) for index, item in enumerate(held)]

    def _get_adopted_origin(
        self, other: Problems, source: Location, subgraph: Location
    ) -> tuple[str | None, int]:
        """An error in a shipped subgraph is reported on the line that supplies its parameter."""
        if other is self or not other.is_shipped:
            return other._origin(source)
        # No error has this location. It keeps the file among those that no output may replace.
        self.origins[*subgraph, "graph", "file"] = other._origin(())
        names = other.options.find_setting_options(source)
        return self._origin((*subgraph, "params", *names[:1]))

    def waits(self, place: Location) -> bool:
        """Whether anything at or within a place is unknown."""
        return any(_within(inner, place) for inner in self.unknown)

    def raise_any(self) -> None:
        """Raise all that was found, in the order of the file."""
        if self.found:
            ordered = sorted(self.found, key=lambda found: found[0])
            self.found = []
            raise GraphError(dict.fromkeys(message for _, message in ordered))
