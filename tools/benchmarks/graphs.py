"""Each shipped graph that runs from files, as a whole command, at two sizes."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import material
from benchmarks.growth import Growth, of_command
from benchmarks.harness import Row
from kafflow.graph.reading.template import shipped

TABLE, MODEL = "--input log.csv --out out.csv", "--input driven.npy --target amplified.npy"
# For each kind of input: what writes it, the usual number of samples, and each graph's options.
KINDS = [
    (
        material.save_series,
        50_000,
        {
            "detect": f"{TABLE} --column y",
            "fill-gaps": TABLE,
            "forecast": f"{TABLE} --column y",
            "identify": f"{TABLE} --inputs u --target y --lags 4",
            "track": f"{TABLE} --width 1",
        },
    ),
    (material.save_audio, 60 * material.RATE, {"echo": "--far far.wav --mic mic.wav --out o.wav"}),
    (
        material.save_radio,
        100_000,
        {
            "amplifier": f"{MODEL} --out out.npy",
            "self-interference": f"{MODEL} --out out.npy",
            "equalize": "--received captured.npy --training training.npy --samples-per-symbol 2"
            " --reference sent.npy --out out.npy",
            "simulate-link": "--symbols {count} --out out.npy --sent symbols.npy",
        },
    ),
]
# The groups `echo`, `networks` and `start_up` time these.
ELSEWHERE = {"demo", "echo-live", "virtual-mic", "sensor-hub", "sensor-node"}


def rows(quick: bool) -> Iterator[Row]:
    """The time for a sample at the larger size, start-up included."""
    if missing := set(shipped()) - ELSEWHERE - {name for *_, graphs in KINDS for name in graphs}:
        raise LookupError(f"no benchmark has the graphs {sorted(missing)}")
    for save, usual, graphs in KINDS:
        counts = (usual // 5, 2 * usual) if quick else (usual, 10 * usual)
        with tempfile.TemporaryDirectory() as name:
            folders = [Path(name, str(count)) for count in counts]
            for folder, count in zip(folders, counts, strict=True):
                folder.mkdir()
                save(folder, count)
            for graph, options in graphs.items():
                # The first run may compile.
                _, *usage = (
                    of_command("run", graph, *options.format(count=each.name).split(), cwd=each)
                    for each in (folders[0], *folders)
                )
                work, growth = f"{graph}, {counts[1]:,} samples", Growth(*usage, binding=True)
                yield Row(work, usage[1].seconds / counts[1], growth=growth)
