"""The command that fills the cache of machine code."""

from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from functools import partial

from kafflow.cli.options import named_filters, parse_with_graph

_EPILOG = (
    "With no graph, it compiles every shipped graph. With only --filters A,B it compiles those"
    " filters for use from Python; `all` is every one."
)


def compile_command(parser: ArgumentParser, arguments: Sequence[str]) -> None:
    """Compile one graph, some filters, or else every shipped graph."""
    parser.epilog = _EPILOG
    jobs = _jobs(parser, arguments)
    from kafflow.native import cache
    from kafflow.view.progress import progress_view

    with progress_view() as view:
        for done, job in enumerate(jobs, 1):
            job()
            view.running(done, len(jobs), "compiled")
    if not cache.usable():
        raise OSError(f"{cache.directory()} cannot be written; set NUMBA_CACHE_DIR to a folder")
    print(f"Compiled into {cache.directory()}")


def _jobs(parser: ArgumentParser, arguments: Sequence[str]) -> Sequence[Callable[[], None]]:
    from kafflow.graph.reading.template import Template, shipped
    from kafflow.graph.recording.recorder import compile_recorder
    from kafflow.graph.running.warm_up import compile_filter
    from kafflow.graphs.rehearsal import prepare

    if not arguments:
        graphs = (partial(prepare, Template(path), {}) for path in shipped().values())
        return [*graphs, compile_recorder]
    if arguments[0].startswith("--filters"):
        parser.add_argument("--filters", action="append", metavar="A,B")
        models = named_filters(parser.parse_args(arguments).filters or [])
        return [partial(compile_filter, model) for model in models]
    return [partial(prepare, *parse_with_graph(parser, arguments)[:2])]
