"""The command that runs a graph."""

import json
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kafflow.cli.foreground import (
    offer_report,
    run_in_foreground,
    start_report,
    stopping_on_signals,
)
from kafflow.cli.options import offer_buffer, parse_with_graph
from kafflow.cli.reloading import reload_nodes, taking_hangups
from kafflow.errors import UsageError

if TYPE_CHECKING:
    from kafflow.graph.reading.template import Template
    from kafflow.graph.summary import Summary


def _print(summary: Summary, options: Namespace, beside_data: bool) -> None:
    from kafflow.view.summary import as_data, as_text

    text = json.dumps(as_data(summary)) if options.json else as_text(summary)
    print(text, file=sys.stderr if beside_data else sys.stdout, flush=True)


def run_command(parser: ArgumentParser, arguments: Sequence[str]) -> int:
    """Run a graph and print its summary."""
    offer_buffer(parser)
    parser.add_argument(
        "--state", type=Path, metavar="DIR", help="save here as it goes, and carry on from here"
    )
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")
    parser.add_argument(
        "--node", metavar="NAME", help="of a graph on nodes, run only this one; else all run here"
    )
    parser.add_argument(
        "--metrics", type=int, metavar="PORT", help="serve Prometheus metrics on 127.0.0.1"
    )
    offer_report(parser)
    parser.add_argument("--watch", action="store_true", help="reload when the graph's file changes")
    parser.add_argument("--local", type=Path, help=SUPPRESS)
    template, values, options = parse_with_graph(parser, arguments)
    if options.node is not None and not template.is_placed:
        raise UsageError(f"--node is for a graph whose blocks name nodes; {template.name} has none")
    leads_nodes = template.is_placed and options.node is None
    if leads_nodes and options.metrics is not None:
        raise UsageError("--metrics serves one process; run each --node with a port of its own")
    with taking_hangups() as options.reloader:
        if leads_nodes:
            summary = _run_all_nodes(template, values, options, arguments)
        else:
            summary = _run_here(template, values, options)
    return 0 if summary.complete else 1


def _run_here(template: Template, values: dict[str, Any], options: Namespace) -> Summary:
    from kafflow.graph.graph import Graph
    from kafflow.graph.reading.origin import Origin
    from kafflow.graph.saving.reruns import LocalPlanner, StatefulPlanner

    blocks = template.blocks(values)
    planner: StatefulPlanner = LocalPlanner()
    if options.node is not None:
        from kafflow.cli.nodes import follow_leader
        from kafflow.graph.nodes.placement import Placement

        if options.local:
            follow_leader(options.local)
        planner = Placement(options.node, template.nodes(values), options.local)
    if options.state:
        planner.set_state_directory(options.state)
    origin, name = Origin(template, values, options.allow_python), template.path.stem
    graph = Graph(
        blocks, buffer=options.buffer, problems=template.problems, planner=planner, origin=origin
    )
    with ExitStack() as stack:
        if options.local:
            from kafflow.cli.nodes import handing_in

            stack.enter_context(
                handing_in(graph, options.local, options.node, bool(options.report))
            )
        elif options.report:
            start_report(stack, graph, options.report, name, template.description)
        scraped = None
        if options.metrics is not None:
            from kafflow.view.metrics import metrics

            scraped = stack.enter_context(metrics(graph, name, options.metrics))
        summary = run_in_foreground(graph, name, options, options.state, also=scraped)
        if not options.local:
            _print(summary, options, graph.writes_standard_output)
    return summary


def _run_all_nodes(
    template: Template, values: dict[str, Any], options: Namespace, arguments: Sequence[str]
) -> Summary:
    from kafflow.cli.nodes import LocalNodes
    from kafflow.graph.nodes.sites import check_together
    from kafflow.graph.planning.files import output_fault, writes_standard_output
    from kafflow.graph.planning.outline import outline
    from kafflow.view.report import ReportFile

    problems = template.problems
    members, names = check_together(template.blocks(values), template.nodes(values), problems)
    nodes = LocalNodes(names, arguments)
    watched = (lambda: template.files) if options.watch else None
    with ExitStack() as stack:
        if options.report:
            report = ReportFile(options.report, template.path.stem, [template.description])
            report.refuse(output_fault(report.path, list(members.values()), problems))
            drawn = outline({}, members)
            stack.enter_context(
                report.written_afterwards(lambda: (nodes.summary, drawn, nodes.snapshot))
            )
        with (
            stopping_on_signals(nodes.stop),
            options.reloader.serving(partial(reload_nodes, len(names)), watched),
        ):
            nodes.run()
        _print(nodes.summary, options, writes_standard_output(members.values()))
    return nodes.summary
