"""The command that checks a graph."""

from argparse import ArgumentParser
from collections.abc import Sequence

from kafflow.cli.options import parse_with_graph


def check_command(parser: ArgumentParser, arguments: Sequence[str]) -> None:
    """Check a graph, as far as the parameters given allow."""
    parser.add_argument("--diagram", action="store_true", help="print it as a Mermaid flowchart")
    template, values, options = parse_with_graph(parser, arguments)
    from kafflow.graph.planning.plan import plan
    from kafflow.graph.reading.parameters import flag

    blocks = template.blocks(values, complete=False)
    if template.is_placed:
        from kafflow.graph.nodes.sites import check_placed

        check_placed(blocks, template.nodes(values), template.problems)
    stages, notes = plan(blocks, template.problems)
    if options.diagram:
        from kafflow.graph.planning.outline import outline
        from kafflow.graph.planning.wiring import wire
        from kafflow.view.mermaid import as_mermaid

        known = {} if template.declarations.unfilled(values) else stages
        print(as_mermaid(outline(known, wire(blocks, template.problems))))
        return
    print(f"{template.name}: no mistakes found.")
    if missing := [flag(name) for name in template.declarations.unfilled(values)]:
        print(f"Give {' and '.join(missing)} to check the files and streams that depend on them.")
        return
    for name, stage in stages.items():
        for port, stream in stage.ports.outputs.items():
            print(f"  {name if port in ('', 'output') else f'{name}.{port}':<24} {stream}")
    for note in notes:
        print(f"Note: {note}")
