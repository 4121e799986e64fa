"""The command that shows a running graph in a browser."""

import signal
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import nullcontext, suppress

from kafflow.cli.options import offer_choice_of_graph
from kafflow.errors import from_extra


def monitor_command(parser: ArgumentParser, arguments: Sequence[str]) -> None:
    """Serve a running graph's page until Ctrl-C."""
    offer_choice_of_graph(parser)
    parser.add_argument("--port", type=int, default=0, help="on 127.0.0.1; else any that is free")
    parser.add_argument("--open", action="store_true", help="open the page in a browser")
    options = parser.parse_args(arguments)
    from_extra("bokeh", "report")
    from kafflow.graph.recording.recorder import compile_recorder
    from kafflow.view.monitor.attachment import Attachment
    from kafflow.view.monitor.serving import monitor, opened_in_browser
    from kafflow.view.progress import progress_view

    def on_entry(link: str) -> None:
        print(f"A browser has come in. For another: {link}", flush=True)

    attachment = Attachment(options.graph)
    # The graph then has only to load it.
    with progress_view():
        compile_recorder()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), monitor(attachment, options.port, on_entry) as link:
        card = attachment.card
        print(f"Watching {card.name!r}, process {card.pid}. Ctrl-C stops only the monitor.")
        print(f"This link works once: {link}", flush=True)
        with opened_in_browser(link) if options.open else nullcontext():
            while True:
                signal.pause()
