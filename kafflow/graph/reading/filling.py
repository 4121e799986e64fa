"""Puts the values of a graph's parameters in the places that name them."""

from collections.abc import Mapping
from typing import Any

from kafflow.errors import suggestion
from kafflow.graph.attribution import OptionUse
from kafflow.graph.problems import Problems
from kafflow.graph.reading.declarations import Declarations
from kafflow.graph.reading.document import MOST_BYTES, Allowance
from kafflow.graph.reading.parameters import PLACEHOLDER, as_text
from kafflow.settings import Location


class Filling:
    """One set of values. `waiting` has the parameters that each place still lacks."""

    def __init__(
        self,
        declarations: Declarations,
        given: Mapping[str, Any],
        values: Mapping[str, Any],
        problems: Problems,
        allowance: Allowance,
    ) -> None:
        self._declarations, self._values = declarations, values
        self._problems, self._allowance = problems, allowance
        self._given = given
        self.waiting: dict[Location, list[str]] = {}

    def blocks(self, blocks: dict[str, Any]) -> dict[str, Any]:
        """The blocks filled in. An option that is not given leaves its setting as it is."""
        blocks = dict(self.filled(blocks, ("blocks",)))
        for block, settings in blocks.items():
            for name in settings.get("options", ()) if isinstance(settings, dict) else ():
                self._record_uses(("blocks", block, name), [name])
                if name not in self._values:
                    self._wait(("blocks", block, name), [name])
                elif self._given.get(name) is not None:
                    settings[name] = self._values[name]
        return blocks

    def filled(self, value: Any, place: Location) -> Any:
        """A copy of what stands at a place. A value that is one whole parameter takes its type."""
        if isinstance(value, dict):
            return {key: self.filled(item, (*place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self.filled(item, (*place, index)) for index, item in enumerate(value)]
        if not isinstance(value, str):
            return value
        if missing := [name for name in PLACEHOLDER.findall(value) if name not in self._values]:
            for name in missing:
                if name not in (declared := self._declarations.declared):
                    hint = suggestion(name, declared)
                    self._problems.add(place, f"${{{name}}} is not one of the params{hint}")
            self._wait(place, missing)
            return value
        self._record_uses(place, PLACEHOLDER.findall(value))
        if whole := PLACEHOLDER.fullmatch(value):
            return self._values[whole[1]]
        if unset := [name for name in PLACEHOLDER.findall(value) if self._values[name] is None]:
            self._problems.add(place, f"${{{unset[0]}}} is part of a text, so it needs a value")
            self._problems.unknown.add(place)
        return PLACEHOLDER.sub(lambda match: self._text(self._values[match[1]], place), value)

    def _record_uses(self, location: Location, names: list[str]) -> None:
        if names:
            self._problems.options.uses[location] = list(map(self._get_use, dict.fromkeys(names)))

    def _get_use(self, name: str) -> OptionUse:
        value = None if self._given.get(name) is None else self._values.get(name)
        return OptionUse(name, value, self._declarations.parameters[name].type == "path")

    def _wait(self, place: Location, names: list[str]) -> None:
        self._problems.unknown.add(place)
        self.waiting[place] = [name for name in names if name in self._declarations.parameters]

    def _text(self, value: Any, place: Location) -> str:
        """Text that repeats a parameter could double in each subgraph, so it has a limit."""
        text = as_text(value)
        self._allowance.filled_text -= len(text)
        if self._allowance.filled_text < 0:
            most = MOST_BYTES >> 20
            self._problems.add(place, f"parameters may fill in at most {most} MiB of text")
            self._problems.raise_any()
        return text
