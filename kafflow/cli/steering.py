"""The commands that steer a running graph."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from typing import Any

from kafflow.cli.options import offer_choice_of_graph
from kafflow.errors import UsageError
from kafflow.net.control.client import Remote

_WORDS = {"true": True, "false": False, "null": None}


def _parse(parser: ArgumentParser, arguments: Sequence[str]) -> Namespace:
    offer_choice_of_graph(parser)
    return parser.parse_intermixed_args(arguments)


def _values(assignments: Sequence[str]) -> dict[str, Any]:
    """Numbers stay text, which the setting that takes them will read."""
    values = {}
    for assignment in assignments:
        name, equals, text = assignment.rpartition("=")
        if not (name and equals):
            raise UsageError(f"write BLOCK.SETTING=VALUE, not {assignment!r}")
        if name in values:
            raise UsageError(f"{name} is given twice")
        values[name] = _WORDS.get(text, text)
    return values


def _listing(blocks: Mapping[str, Any]) -> str:
    rows = []
    for block, described in blocks.items():
        for name, setting in described["settings"].items():
            rows.append((f"{block}.{name}={json.dumps(setting['value'])}", setting["range"]))
        if described["frozen"] is not None:
            rows.append((block, "is frozen" if described["frozen"] else "is learning"))
    width = max((len(name) for name, _ in rows), default=0)
    return "\n".join(f"{name:<{width}}  {text}" for name, text in rows) or "No setting is live."


def set_command(parser: ArgumentParser, arguments: Sequence[str]) -> None:
    """Change live settings, or list them."""
    parser.add_argument("values", nargs="*", metavar="BLOCK.SETTING=VALUE", help="none lists them")
    options = _parse(parser, arguments)
    values = _values(options.values)
    with Remote(options.graph) as remote:
        if not values:
            print(_listing(remote.describe()["blocks"]))
        for name, value in remote.set(values).items() if values else ():
            print(f"{name}={json.dumps(value)}")


def freeze_command(parser: ArgumentParser, arguments: Sequence[str]) -> None:
    """Stop filters from learning."""
    parser.add_argument("blocks", nargs="*", metavar="BLOCK", help="by default, all with a filter")
    options = _parse(parser, arguments)
    with Remote(options.graph) as remote:
        print(f"Frozen: {', '.join(remote.freeze(*options.blocks))}")


def thaw_command(parser: ArgumentParser, arguments: Sequence[str]) -> None:
    """Let filters learn again."""
    parser.add_argument("blocks", nargs="*", metavar="BLOCK", help="by default, all with a filter")
    options = _parse(parser, arguments)
    with Remote(options.graph) as remote:
        print(f"Learning: {', '.join(remote.thaw(*options.blocks))}")


def reset_command(parser: ArgumentParser, arguments: Sequence[str]) -> None:
    """Have blocks forget what they have learnt."""
    parser.add_argument("blocks", nargs="+", metavar="BLOCK")
    options = _parse(parser, arguments)
    with Remote(options.graph) as remote:
        print(f"Reset: {', '.join(remote.reset(*options.blocks))}")


def save_command(parser: ArgumentParser, arguments: Sequence[str]) -> None:
    """Save one block's filter, or the whole state."""
    parser.add_argument("block", nargs="?", help="with none, all goes to the run's --state folder")
    parser.add_argument("file", nargs="?", help="by default, the block's own `save`")
    options = _parse(parser, arguments)
    with Remote(options.graph) as remote:
        if options.block is None:
            print(f"Saved in {', '.join(remote.checkpoint())}")
        else:
            print(f"Saved {remote.save_filter(options.block, options.file)}")


def reload_command(parser: ArgumentParser, arguments: Sequence[str]) -> None:
    """Have a graph read its file again."""
    with Remote(_parse(parser, arguments).graph) as remote:
        print("\n".join(remote.reload()) or "Nothing has changed.")
