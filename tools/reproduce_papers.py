"""Redraws published experiments, and checks each against its tolerance.

OUT gets a figure and a table for each. docs/papers.md says where the references come from.
"""

import argparse
import sys
from pathlib import Path

from benchmarks.harness import DATA
from matplotlib.figure import Figure
from papers import channels, initialization, prediction, series, theory
from papers.results import Result, Setting

EXPERIMENTS = {
    experiment.__name__: experiment
    for experiment in (
        channels.liu2010,
        prediction.richard2009_a,
        prediction.richard2009_b,
        channels.vanvaerenbergh2006,
        channels.vanvaerenbergh2012,
        channels.yukawa2012,
        series.fixed_series,
        series.principe2015,
        theory.parreira2012,
        initialization.castro2017,
        initialization.wind,
    )
}


def draw(result: Result) -> Figure:
    """The panels, one above another."""
    figure = Figure(figsize=(9, 1 + 3.5 * len(result.panels)), layout="constrained")
    figure.suptitle(result.title)
    for index, (title, curves) in enumerate(result.panels.items(), 1):
        axes = figure.add_subplot(len(result.panels), 1, index)
        axes.set(title=title, xlabel="Samples", ylabel="Mean squared error, dB")
        for label, curve in curves.items():
            axes.plot(*curve, label=label, linewidth=1.2)
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    return figure


def main() -> int:
    """Run the experiments. The status is 1 if any figure is out of its range."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", metavar="OUT", type=Path, nargs="?", default=Path("build/papers"))
    parser.add_argument("--data", type=Path, default=DATA, help="holds papers/ and series/")
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=EXPERIMENTS)
    parser.add_argument("--runs", type=int, default=100, help="the realisations in each mean")
    options = parser.parse_args()
    if not (options.data / "papers").is_dir():
        parser.error(f"{options.data} holds no papers/; give --data, or set KAFFLOW_DATA")
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    options.out.mkdir(parents=True, exist_ok=True)
    misses = 0
    for name in options.only:
        result = EXPERIMENTS[name](Setting(options.data, options.runs))
        print(result.table(), end="\n\n", flush=True)
        (options.out / f"{name}.md").write_text(result.table() + "\n", "utf-8")
        draw(result).savefig(options.out / f"{name}.png", dpi=110)
        misses += sum(check.missed for check in result.checks)
    print(f"{misses} figures missed their tolerance." if misses else "No figure missed.")
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
