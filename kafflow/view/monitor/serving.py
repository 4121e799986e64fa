"""Starts a monitor, and lets its user in."""

import tempfile
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from kafflow.net.control.cards import private_folder
from kafflow.view.loopback import serving
from kafflow.view.monitor.admission import Admission
from kafflow.view.monitor.attachment import Attachment
from kafflow.view.monitor.board import Board
from kafflow.view.monitor.site import Site


@contextmanager
def monitor(attachment: Attachment, port: int, on_entry: Callable[[str], object]) -> Iterator[str]:
    """Serve a graph's page, and give a link to it. `on_entry` gets the next when one is used."""

    def link() -> str:
        return f"{address}/#{admission.ticket}"

    admission = Admission(lambda: on_entry(link()))
    with closing(attachment), serving(Site(Board(attachment), admission), port) as address:
        yield link()


@contextmanager
def opened_in_browser(link: str) -> Iterator[None]:
    """Open a link by way of a private file, which keeps it off the browser's command line."""
    with tempfile.NamedTemporaryFile("w", suffix=".html", dir=private_folder()) as file:
        file.write(f'<!DOCTYPE html><meta http-equiv="refresh" content="0; url={link}">')
        file.flush()
        webbrowser.open(Path(file.name).as_uri())
        yield
