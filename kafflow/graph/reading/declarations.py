"""The parameters that a graph file has, and the check of the values given for them."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from kafflow import catalog
from kafflow.errors import UsageError, suggestion
from kafflow.graph.attribution import OptionUse
from kafflow.graph.problems import Problems
from kafflow.graph.reading.parameters import PLACEHOLDER, UNKNOWN, Option, Parameter, flag
from kafflow.settings import explain

RESERVED = ("allow_python", "buffer", "help", "json", "metrics", "node", "report", "state", "watch")


class Declarations:
    """`declared` is the section `params`, mistakes and all. `blocks` may offer options too."""

    def __init__(
        self, declared: dict[str, Any], blocks: dict[str, Any], problems: Problems
    ) -> None:
        self.declared, self._blocks, self._problems = declared, blocks, problems
        self._parameters: dict[str, Parameter] = {}
        for name, settings in declared.items():
            self._declare(name, settings)

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """Those declared, and the blocks' options. Only the latter need a block to be imported."""
        for name, settings in self._blocks.items():
            if isinstance(settings, dict) and "options" in settings:
                self._offer(name, settings)
        return self._parameters

    def _declare(self, name: str, settings: Any) -> None:
        if name in RESERVED or not name.isidentifier():
            rule = f"letters, digits and underscores, and none of {', '.join(RESERVED)}"
            self._problems.add(("params", name), f"its name must be {rule}")
            return
        try:
            parameter = Parameter.model_validate(settings or {})
            parameter.parse(parameter.default)
            self._parameters[name] = parameter
        except ValidationError as error:
            for place, message in explain(error):
                self._problems.add(("params", name, *place), message)
        except UsageError as error:
            self._problems.add(("params", name, "default"), f"default {error}")

    def _offer(self, block: str, settings: dict[str, Any]) -> None:
        """Make parameters of a block's `options`. Blocks that offer one name share its value."""
        names, place = settings["options"], ("blocks", block, "options")
        kind = catalog.find("kafflow.blocks", str(settings.get("type")))
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            self._problems.add(place, "options must be a list of the block's settings")
            names = []
        settings["options"] = []
        for name in names if kind else ():
            default = {"default": settings[name]} if name in settings else {}
            if name not in kind.model_fields:
                hint = suggestion(name, kind.model_fields)
                self._problems.add(place, f"options has {name!r}, which is not a setting{hint}")
            elif name in self.declared or name in RESERVED:
                self._problems.add(place, f"options has {name!r}, but {flag(name)} is taken")
            elif PLACEHOLDER.search(str(default)):
                self._problems.add(place, f"options has {name!r}, which a parameter sets already")
            else:
                self._parameters.setdefault(name, Option.of(kind.model_fields[name], **default))
                settings["options"].append(name)

    def unfilled(self, given: Mapping[str, Any]) -> list[str]:
        """The required parameters that have no value."""
        parameters = self.parameters.items()
        return [name for name, each in parameters if each.required and given.get(name) is None]

    def refusals(self, given: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
        """Each given parameter that is unknown or has a wrong value, and what is wrong."""
        for name, value in given.items():
            try:
                if name in self.parameters:
                    self.parameters[name].parse(value)
                elif name not in self.declared:
                    raise UsageError(f"is not a parameter{suggestion(name, self.parameters)}")
            except UsageError as error:
                yield name, str(error)

    def _format_usage(self, name: str) -> str:
        parameter = self.parameters[name]
        separator = " " if self._problems.from_command_line else "="
        usage = self._problems.format_option(name) + separator + parameter.placeholder
        return f"{usage} ({parameter.help})" if parameter.help else usage

    def values(self, given: Mapping[str, Any], complete: bool) -> dict[str, Any]:
        """Those that are given or have a default. If `complete`, to lack one is a mistake."""
        known = {name for name, value in given.items() if value is not UNKNOWN}
        for name in known - self.declared.keys() - self.parameters.keys():
            hint = suggestion(name, self.parameters)
            self._problems.add(("params",), f"the graph has no parameter {name!r}{hint}")
        values, unfilled = {}, self.unfilled(given)
        for name, parameter in self.parameters.items():
            if given.get(name) is UNKNOWN:
                continue
            try:
                if name not in unfilled:
                    values[name] = parameter.parse(given.get(name, parameter.default))
                elif complete:
                    raise UsageError(f"is required; give {self._format_usage(name)}")
            except UsageError as error:
                self._problems.options.uses["params", name] = [OptionUse(name)]
                self._problems.add(("params", name), str(error))
        return values
