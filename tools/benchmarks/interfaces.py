"""Every filter through each way to call it, beside the same filter on a whole array."""

import json
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import kafflow as kf
from benchmarks.growth import Growth, of_call, of_command
from benchmarks.harness import Row, python_peer
from kafflow import catalog
from kafflow.errors import WidthWarning
from kafflow.native import Array

PIECE, FILLING = 64, 2000
FEW = ("nlms", "qklms", "krlst", "auto")
# Inputs and centres.
SIZES = {"small": (2, 32), "large": (12, 256)}
# How long the filter's own work is to last at the usual size.
CALL_SECONDS, COMMAND_SECONDS = 0.005, 0.1
MOST_SINGLE_SAMPLES = 1000

Work = Callable[[], object]
Interface = Callable[[Array, Array], Work]


def _settings(name: str, inputs: int, centers: int) -> dict[str, Any]:
    fields = catalog.find("kafflow.filters", name).model_fields
    kernel = {"type": "gaussian", "width": inputs**0.5}
    offered = {"kernel": kernel, "budget": centers, "units": centers}
    return {"type": name} | {key: value for key, value in offered.items() if key in fields}


def _samples(count: int, inputs: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(count)
    x = rng.normal(size=(count, inputs))
    return x, np.tanh(x[:, 0] * x[:, 1]) + 0.05 * rng.normal(size=count)


def _in_pieces(call: Callable[[Array, Array], object], x: Array, y: Array) -> Work:
    pieces = [(x[at : at + PIECE], y[at : at + PIECE]) for at in range(0, len(x), PIECE)]
    return lambda: [call(*piece) for piece in pieces]


def _array(model: kf.Filter, inputs: int) -> Interface:
    return lambda x, y: partial(model.run, x, y)


def _update(model: kf.Filter, inputs: int) -> Interface:
    return lambda x, y: partial(list, map(model.update, list(x), y.tolist(), strict=True))


def _process(model: kf.Filter, inputs: int) -> Interface:
    graph = kf.Graph(
        {
            "x": kf.blocks.Inlet(width=inputs),
            "y": kf.blocks.Inlet(),
            "model": kf.blocks.KAF(input="x", target="y", filter=model),
            "out": kf.blocks.Outlet(input="model"),
        }
    )
    return partial(_in_pieces, lambda x, y: graph.process(x=x, y=y))


def _scikit_learn(model: kf.Filter, inputs: int) -> Interface:
    python_peer("sklearn")
    from kafflow.adapters.sklearn import KAFRegressor

    return partial(_in_pieces, KAFRegressor(model).partial_fit)


def _river(model: kf.Filter, inputs: int) -> Interface:
    python_peer("river")
    from kafflow.adapters.river import KAFRegressor

    regressor = KAFRegressor(model)

    def step(sample: dict[int, float], target: float) -> None:
        regressor.predict_one(sample)
        regressor.learn_one(sample, target)

    return lambda x, y: partial(
        list, map(step, [dict(enumerate(r)) for r in x.tolist()], y.tolist(), strict=True)
    )


INTERFACES = {
    "array": _array,
    f"run, {PIECE} rows": lambda model, _: partial(_in_pieces, model.run),
    "update": _update,
    f"process, {PIECE} rows": _process,
    f"scikit-learn, {PIECE} rows": _scikit_learn,
    "River": _river,
}


def _calls(settings: dict[str, Any], inputs: int) -> Iterator[tuple[str, int, Growth]]:
    """Each interface's count of samples and its cost, once the dictionary is full."""
    count = 0
    for name, make in INTERFACES.items():
        interface = make(kf.Filter.model_validate(settings), inputs)
        interface(*_samples(FILLING, inputs))()
        if not count:
            each = of_call(interface(*_samples(4 * PIECE, inputs))).seconds / (4 * PIECE)
            count = PIECE * max(round(CALL_SECONDS / each / PIECE), 1)
        rows = min(count, MOST_SINGLE_SAMPLES) if make in (_update, _river) else count
        usage = (of_call(interface(*_samples(size, inputs))) for size in (rows, 10 * rows))
        yield name, rows, Growth(*usage)


def _commands(
    settings: dict[str, Any], inputs: int, count: int
) -> Iterator[tuple[str, int, Growth]]:
    """From files to a file, start-up included; and with the filter in a process of its own."""
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name, str(size)) for size in (count, 10 * count)]
        for folder in folders:
            folder.mkdir()
            for port, rows in zip("xy", _samples(int(folder.name), inputs), strict=True):
                np.save(folder / port, rows)
        for interface in "command", "link":
            here, there = ({"node": node} if interface == "link" else {} for node in ("a", "b"))
            blocks = {port: {"type": "array_source", "path": f"{port}.npy"} | here for port in "xy"}
            blocks["model"] = {
                "type": "kaf",
                "input": "x",
                "target": "y",
                "filter": settings,
            } | there
            blocks["out"] = {"type": "array_sink", "input": "model", "path": "out.npy"} | here
            for folder in folders:
                (folder / "graph.yaml").write_text(json.dumps({"blocks": blocks}))
            of_command("compile", "graph.yaml", cwd=folders[0])
            usage = (of_command("run", "graph.yaml", cwd=folder) for folder in folders)
            yield interface, count, Growth(*usage)


def rows(quick: bool) -> Iterator[Row]:
    """The time for a sample. The commands run at the large size only."""
    warnings.simplefilter("ignore", WidthWarning)
    for name in FEW if quick else catalog.names("kafflow.filters"):
        for size, (inputs, centers) in SIZES.items():
            settings = _settings(name, inputs, centers)
            found = list(_calls(settings, inputs))
            array = found[0][2].tenfold.seconds / (10 * found[0][1])
            if size == "large":
                found += _commands(settings, inputs, min(round(COMMAND_SECONDS / array), 200_000))
            for interface, count, growth in found:
                each = growth.tenfold.seconds / (10 * count)
                yield Row(f"{name}, {size}, {interface}", each, array, "an array", growth=growth)
