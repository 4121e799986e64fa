"""The commands that show what kafflow has."""

import json
import sys
from argparse import ArgumentParser
from collections.abc import Sequence

from kafflow import catalog


def graphs_command(parser: ArgumentParser, arguments: Sequence[str]) -> None:
    """List the shipped graphs."""
    parser.parse_args(arguments)
    from kafflow.graph.reading.template import Template, shipped

    width = max(map(len, shipped()))
    for name, path in sorted(shipped().items()):
        print(f"{name:<{width}}  {Template(path).description}")


def show_command(parser: ArgumentParser, arguments: Sequence[str]) -> None:
    """Print a graph's file."""
    parser.add_argument("graph", help="a name from `kafflow graphs`")
    options = parser.parse_args(arguments)
    from kafflow.graph.reading.template import locate

    print(locate(options.graph).read_text("utf-8", errors="replace"), end="")


def blocks_command(parser: ArgumentParser, arguments: Sequence[str]) -> None:
    """List or describe the parts."""
    parser.add_argument("name", nargs="?", help="a block, filter or kernel to describe")
    parser.add_argument("--markdown", action="store_true", help="print the whole reference")
    options = parser.parse_args(arguments)
    from rich.console import Console
    from rich.markdown import Markdown

    from kafflow.view import reference

    if options.name:
        Console().print(Markdown(reference.page(reference.find(options.name))))
    else:
        print(reference.manual() if options.markdown else reference.index())
        _tell_of_faulty_plugins()


def schema_command(parser: ArgumentParser, arguments: Sequence[str]) -> None:
    """Print the schema."""
    parser.parse_args(arguments)
    from kafflow.view.schema import graph_schema

    print(json.dumps(graph_schema(), indent=1))
    _tell_of_faulty_plugins()


def _tell_of_faulty_plugins() -> None:
    for fault in catalog.faults():
        print(f"Left out: {fault}", file=sys.stderr)


def devices_command(parser: ArgumentParser, arguments: Sequence[str]) -> None:
    """List the sound devices."""
    parser.parse_args(arguments)
    from kafflow.view.devices import device_table

    print(device_table())
