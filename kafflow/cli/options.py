"""The options that commands share, and those that a graph's `params` become."""

import re
from argparse import SUPPRESS, ArgumentError, ArgumentParser, Namespace
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from kafflow import catalog
from kafflow.cli.parser import SwitchOnce
from kafflow.errors import UsageError, suggestion

if TYPE_CHECKING:
    from kafflow.filters.base import Filter
    from kafflow.graph.reading.parameters import Parameter
    from kafflow.graph.reading.template import Template

MOST_WORKERS = 1024


def offer_buffer(parser: ArgumentParser) -> None:
    """Add the option that sets the buffer of a graph that is to run."""
    parser.add_argument("--buffer", type=int, metavar="N", help="the most rows handled at a time")


def offer_choice_of_graph(parser: ArgumentParser) -> None:
    """Add the option that picks one of the running graphs."""
    parser.add_argument(
        "--graph", metavar="NAME|PID", help="which of the running graphs, if there are several"
    )


def check_count(option: str, count: int | None, most: int) -> None:
    """Refuse a count that was given, and is out of range."""
    if count is not None and not 0 < count <= most:
        raise UsageError(f"{option} must be from 1 to {most:,}, got {count}")


def _declaration(parameter: Parameter, accumulate_paths: bool) -> dict[str, Any]:
    """What argparse needs to know of a parameter. A list may also be given an item at a time."""
    from kafflow.graph.reading.parameters import as_text, split

    default = parameter.parse(parameter.default)
    state = "" if default in (None, []) else f" (default: {as_text(default)})"
    text = parameter.help + (" (required)" if parameter.required else state)
    common = {"default": SUPPRESS, "help": text.replace("%", "%%")}
    if parameter.type == "bool":
        return common | {"action": SwitchOnce}
    several: dict[str, Any] = {"action": "extend", "type": split} if parameter.is_list else {}
    if accumulate_paths and parameter.type == "path":
        several = {"action": "append"}
    return common | {"metavar": parameter.placeholder} | several


def _attached(arguments: Sequence[str], options: Collection[str]) -> list[str]:
    """The arguments, with values such as -200,MM or -1e3 joined to their options.

    argparse would take them for options themselves.
    """
    result: list[str] = []
    for argument in arguments:
        if result and result[-1] in options and re.match(r"-[\d.]", argument):
            result[-1] += f"={argument}"
        else:
            result.append(argument)
    return result


def parse_with_graph(
    parser: ArgumentParser, arguments: Sequence[str], accumulate_paths: bool = False
) -> tuple[Template, dict[str, Any], Namespace]:
    """The graph, the values given for its parameters, and the command's own options.

    With `accumulate_paths`, a parameter of type `path` may be repeated, and its value is a list.
    """
    parser.add_argument("graph", help="a YAML file, or a name from `kafflow graphs`")
    parser.add_argument(
        "--allow-python", action="store_true", help="let the graph import and run Python code"
    )
    # The graph decides what else is an option, so it is found first and read before the rest.
    first = ArgumentParser(parser.prog, add_help=False, allow_abbrev=False)
    first.add_argument("graph", nargs="?")
    valued_options = "--buffer", "--state", "--node", "--metrics", "--report"
    for valued_option in valued_options:
        first.add_argument(valued_option)
    for switch in "--allow-python", "--json", "--watch":
        first.add_argument(switch, action="store_true")
    early = first.parse_known_args(arguments)[0]
    if early.graph is None:
        parser.parse_args(arguments)
    own = (*valued_options, "--json", "--allow-python", "--diagram", "--watch", "--help")
    for earlier in arguments[: list(arguments).index(early.graph)]:
        if earlier.startswith("--") and not earlier.startswith(own):
            raise UsageError(f"name the graph before its options, such as {earlier}")
    from kafflow.graph.reading.parameters import flag
    from kafflow.graph.reading.template import Template

    template = Template(early.graph, early.allow_python, from_command_line=True)
    parser.description = template.description.replace("%", "%%") or parser.description
    group = parser.add_argument_group("options of this graph")
    valued = set()
    for name, parameter in template.parameters.items():
        declaration = _declaration(parameter, accumulate_paths)
        try:
            option = group.add_argument(flag(name), dest=f"graph.{name}", **declaration)
        except ArgumentError as error:
            raise UsageError(
                f"the graph has a parameter that {parser.prog} needs itself: {error}"
            ) from None
        valued |= set(option.option_strings if option.nargs is None else ())
    options, unknown = parser.parse_known_args(_attached(arguments, valued))
    if unknown:
        template.problems.raise_any()
        hint = suggestion(unknown[0], parser._option_string_actions)
        raise UsageError(f"{parser.prog} {early.graph} has no option {unknown[0]}{hint}")
    given = vars(options).items()
    values = {key.removeprefix("graph."): value for key, value in given if key.startswith("graph.")}
    return template, values, options


def named_filters(lists: Sequence[str]) -> list[Filter]:
    """The filters that each `--filters` lists, with their default settings. `all` is every one."""
    known = catalog.all_names("kafflow.filters")
    listed = " ".join(lists).replace(",", " ").split()
    names = dict.fromkeys(name for item in listed for name in (known if item == "all" else [item]))
    for name in names:
        if name not in known:
            raise UsageError(f"--filters has {name!r}, which is no filter{suggestion(name, known)}")
    return [catalog.require("kafflow.filters", name)() for name in names]
