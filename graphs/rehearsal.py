"""Fills the cache of machine code for the shipped graphs."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kafflow.graph.graph import Graph
from kafflow.graph.reading.template import Template, shipped
from kafflow.graph.running.warm_up import compile_template

# These take their types, and much of their code, from what is in their files.
_RADIO_GRAPHS = ("equalize", "amplifier", "self-interference")


def prepare(template: Template, values: Mapping[str, Any]) -> None:
    """Compile a graph. A shipped radio graph is also run, on a short simulated link."""
    compile_template(template, values)
    for name in _RADIO_GRAPHS:
        if template.path == shipped()[name]:
            with TemporaryDirectory() as folder:
                Graph.from_yaml(name, **_simulated(name, Path(folder))).run()


def _simulated(name: str, folder: Path) -> dict[str, Any]:
    capture, sent, out = (folder / f"{stem}.npy" for stem in ("capture", "sent", "out"))
    Graph.from_yaml("simulate-link", out=capture, sent=sent, symbols=1500).run()
    if name != "equalize":
        return {"input": capture, "target": capture, "out": out}
    files = {"received": capture, "training": sent, "reference": sent, "out": out}
    return files | {"samples_per_symbol": 2, "training_symbols": 1000}
