"""Plots error against time for each sample, for the main filters on two measured series.

Run it on a quiet machine. docs/choosing.md shows the picture and gives the method.
"""

import argparse
import math
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from benchmarks.harness import DATA
from matplotlib import colormaps
from matplotlib.figure import Figure
from papers.results import decibels, one_step_ahead, taps

import kafflow as kf
from kafflow.design import median_width
from kafflow.native import Array

PICTURE = Path(__file__).parents[1] / "docs/images/tradeoff.png"
LEAD_IN, REPEATS = 2000, 3
BUDGETS, WIDTHS = (16, 64, 256), (0.25, 0.5, 1, 2)
FAMILIES = {
    "s": ("NLMS", "RLS"),
    "o": ("QKLMS", "KNLMS", "NORMA", "RFFKLMS", "KAPA", "MKNLMS"),
    "^": ("KRLS", "KRLST", "SWKRLS", "Hybrid"),
    "*": ("Auto",),
}


def series(folder: Path) -> Iterator[tuple[str, Array, Array]]:
    """Each series' title, inputs and targets, in the units of its lead-in's deviation."""

    def read(name: str) -> Array:
        table = np.loadtxt(folder / name, delimiter=",", skiprows=1, ndmin=2)
        return ((table - table[:LEAD_IN].mean(axis=0)) / table[:LEAD_IN].std(axis=0)).T

    yield "Santa Fe laser: steady and chaotic", *one_step_ahead(read("santafe.csv")[0], 10)
    sent, received = read("rf_testbed.csv")
    yield "Radio test bed: nonlinear and drifting", taps(sent, 4), received


def candidates(name: str, x: Array, y: Array) -> Iterator[kf.Filter]:
    """A filter at each budget, with the width that does best in the lead-in's second half."""
    kind, x, y = getattr(kf, name), x[:LEAD_IN], y[:LEAD_IN]
    if "kernel" not in kind.model_fields:
        yield kind()
        return
    kernels = [kf.Gaussian(width=share * median_width(x)) for share in WIDTHS]
    for budget in BUDGETS:
        models = (kind(kernel=kernel, budget=budget) for kernel in kernels)
        yield min(models, key=lambda model: decibels((y - model.run(x, y))[LEAD_IN // 2 :]))


def measure(model: kf.Filter, x: Array, y: Array) -> tuple[float, float]:
    """The least microseconds for each sample, and the error in decibels, after the lead-in."""
    seconds, later = math.inf, (np.ascontiguousarray(x[LEAD_IN:]), y[LEAD_IN:])
    for _ in range(REPEATS):
        model.reset()
        model.run(x[:LEAD_IN], y[:LEAD_IN])
        started = time.thread_time()
        predictions = model.run(*later)
        seconds = min(seconds, time.thread_time() - started)
    return 1e6 * seconds / len(predictions), decibels(later[1] - predictions)


def main() -> None:
    """Print each point, and save the picture."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path, nargs="?", default=PICTURE)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder that holds series/")
    options = parser.parse_args()
    if not (options.data / "series").is_dir():
        parser.error(f"{options.data} holds no series/; give --data, or set KAFFLOW_DATA")
    # Some of the widths that are tried are bound to be unsuitable.
    warnings.simplefilter("ignore", kf.WidthWarning)
    figure = Figure(figsize=(11, 5), layout="constrained")
    markers = {name: marker for marker, names in FAMILIES.items() for name in names}
    colors = [*colormaps["tab10"].colors, "navy", "goldenrod", "black"]
    panels = zip(figure.subplots(1, 2), series(options.data / "series"), strict=True)
    for axes, (title, x, y) in panels:
        print(title)
        axes.set(title=title, xscale="log", xlabel="µs for each sample", ylabel="Error, dB")
        axes.grid(alpha=0.3)
        for (name, marker), color in zip(markers.items(), colors, strict=True):
            points = [measure(model, x, y) for model in candidates(name, x, y)]
            print(f"  {name:<8}", *(f"{cost:8.3f} µs {error:6.1f} dB" for cost, error in points))
            axes.plot(*np.transpose(points), marker=marker, color=color, label=name, linewidth=1)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    options.picture.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(options.picture, dpi=100)


if __name__ == "__main__":
    main()
