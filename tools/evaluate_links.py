"""Scores the graphs equalize, amplifier and self-interference on measured and simulated links.

It reads links/ in KAFFLOW_DATA. A graph is given only its training part, and its output is scored
here, apart from its own summary. The baselines are those of --compare, from a second run.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from benchmarks import links
from benchmarks.harness import DATA

import kafflow as kf

TRAINING = 10_000


class Result(NamedTuple):
    """A figure, of which less is better, beside its baselines and its limit."""

    name: str
    kernel: float
    linear: float
    volterra: float
    must: float | None = None
    style: str = ".2e"

    @property
    def missed(self) -> bool:
        """Whether the figure is above its limit."""
        return self.must is not None and bool(self.kernel > self.must)

    def __str__(self) -> str:
        figures = ("" if each is None else f"{each:{self.style}}" for each in self[1:5])
        return (
            f"{self.name:<52}"
            + "".join(f"{each:>10}" for each in figures)
            + "  MISSED" * self.missed
        )


def _files(folder: Path, **arrays: np.ndarray) -> dict[str, Path]:
    for name, array in arrays.items():
        np.save(folder / name, array)
    return {name: folder / f"{name}.npy" for name in (*arrays, "out")}


def bit_errors(decided: np.ndarray, sent: np.ndarray) -> tuple[int, int]:
    """Errors and bits after the training, for PAM or square QAM with a Gray code on each axis."""
    errors = bits = 0
    for part in (np.real, np.imag) if np.iscomplexobj(sent) else (np.real,):
        levels = np.unique(part(sent))
        ranks = [
            np.searchsorted(levels, part(each[TRAINING : len(sent)])) for each in (decided, sent)
        ]
        ours, theirs = (rank ^ (rank >> 1) for rank in ranks)
        errors += int(np.bitwise_count(ours ^ theirs).sum())
        bits += len(ours) * (len(levels).bit_length() - 1)
    return errors, bits


def equalized(folder: Path, received: np.ndarray, sent: np.ndarray, rate: float) -> list[float]:
    """The bit error ratios of the kernel, linear and Volterra equalizers."""
    files = _files(folder, received=received, training=sent[:TRAINING], reference=sent)
    reference = files.pop("reference")
    kf.Graph.from_yaml("equalize", samples_per_symbol=rate, **files).run()
    errors, bits = bit_errors(np.load(files["out"]), sent)
    graph = kf.Graph.from_yaml(
        "equalize", samples_per_symbol=rate, reference=reference, compare=True, **files
    )
    figures = graph.run().figures["errors"]
    return [errors / bits, figures["baseline_linear_rls_ber"], figures["baseline_volterra_ber"]]


def modelled(folder: Path, graph: str, name: str, train: float, test: float) -> list[float]:
    """The three models' NMSE, from the share `test` of the data on."""
    paths = {
        "input": DATA / "links" / f"{name}_in.npy",
        "target": DATA / "links" / f"{name}_out.npy",
    }
    measured = np.load(paths["target"])
    learnt, first = int(train * len(measured)), int(test * len(measured))
    files = _files(folder, target=measured[:learnt])
    kf.Graph.from_yaml(graph, input=paths["input"], **files).run()
    errors = (np.load(files["out"]) - measured)[first:]
    nmse = 10 * np.log10(np.sum(np.abs(errors) ** 2) / np.sum(np.abs(measured[first:]) ** 2))
    # A missing target is neither learnt nor scored, which leaves the test part alone.
    measured[learnt:first] = np.nan
    files = _files(folder, target=measured)
    compared = kf.Graph.from_yaml(
        graph, input=paths["input"], training_samples=learnt, compare=True, **files
    )
    figures = compared.run().figures["model"]
    return [nmse, *(-abs(value) for key, value in figures.items() if key.startswith("baseline"))]


def measured_links(folder: Path) -> Iterator[Result]:
    """The captures of data/links."""
    load = lambda name: np.load(DATA / "links" / f"{name}.npy")  # noqa: E731
    pam4 = equalized(folder, load("pam4_rx"), load("pam4_symbols"), 2)
    yield Result("50 GBd PAM4, BER", *pam4, 6.6e-3)
    for name in "ook4", "ook0":
        sent = load(f"{name}_bits")
        counts = np.multiply(equalized(folder, load(f"{name}_rx"), sent, 1), len(sent) - TRAINING)
        yield Result(f"56 GBd OOK, {name}, errors", *counts.round(), 2, ".0f")
    for name, must in ("APA", -38.8), ("DPA", -35.2):
        figures = modelled(folder, "amplifier", f"amplifier_{name}_200MHz", 0.6, 0.8)
        yield Result(f"{name}_200MHz, NMSE in dB", *figures, must, ".2f")
    figures = modelled(folder, "self-interference", "fullduplex", 0.9, 0.9)
    yield Result("full duplex, residual in dB", *figures, -44.8, ".2f")


def simulated_links(folder: Path) -> Iterator[Result]:
    """16-QAM with echoes, a frequency offset and a clock offset, from no saturation to much."""
    sent = np.random.default_rng(1).choice(links.square_qam(16), 210_000)
    for saturation, snr_db in (np.inf, 15), (1.0, 16), (0.7, 19), (0.6, 23), (0.55, 27):
        received = links.capture(
            sent,
            snr_db,
            saturation=saturation,
            echoes=links.ECHOES,
            frequency=2e-3,
            clock_ppm=20,
            delay=1234,
            seed=2,
        )
        kernel, linear, volterra = equalized(folder, received, sent, 2)
        name = f"16-QAM, saturation {saturation:g}, Es/N0 {snr_db} dB, BER"
        yield Result(name, kernel, linear, volterra, linear / 10 if saturation <= 0.6 else None)


def main() -> int:
    """Print a row for each link."""
    groups = {"measured": measured_links, "simulated": simulated_links}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=groups, default=groups, help="these links")
    parser.add_argument("--check", action="store_true", help="fail if a row misses its must")
    options = parser.parse_args()
    if "measured" in options.only and not (DATA / "links").is_dir():
        parser.error(f"there is no folder {DATA / 'links'}; set KAFFLOW_DATA")
    print(f"{'':<52}{'kernel':>10}{'linear':>10}{'Volterra':>10}{'must':>10}")
    missed = 0
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only:
            for result in groups[name](Path(folder)):
                print(result, flush=True)
                missed += result.missed
    return int(options.check and missed > 0)


if __name__ == "__main__":
    sys.exit(main())
