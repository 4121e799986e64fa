"""Scores kafflow's echo canceller, SpeexDSP and WebRTC's AEC3 on the same clips, in one run.

It reads echo/ and echo-events/ in KAFFLOW_DATA. docs/echo.md says what the peers need.
"""

import argparse
import csv
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from benchmarks import echo_peers
from benchmarks.echo_measures import erle, opinion, sdr
from benchmarks.harness import DATA, PeerMissingError

Canceller = Callable[[np.ndarray, np.ndarray], np.ndarray]

SYSTEMS: dict[str, Canceller] = {
    "kafflow": echo_peers.kafflow,
    "no-suppress": partial(echo_peers.kafflow, suppress=False),
    "speex": echo_peers.speex,
    "aec3": echo_peers.aec3,
}
# No search for constants used these clips.
HELD_OUT = {
    *("fst_0BYT4L", "fst_6Sl3R2", "fst_QFkrZZ", "fst_msa140", "fst_mv_dFw0RX", "nst_zfl8ee"),
    *("dt_655836", "dt_QtLE7z", "dt_qJuAkf", "dt_mv_QG4Ppz", "dt_mv_RS8GJ6"),
    *("mix_0BYT4L", "mix_msa280", "syn_lin1", "syn_clip1", "syn_tanh1", "syn_sigm1"),
}
EVENTS = ("syn_jump60", "syn_slip10", "syn_path")
AFTER_EVENT = slice(8 * echo_peers.RATE, 10 * echo_peers.RATE)


def _read(folder: Path, case: str, *sides: str) -> list[np.ndarray]:
    return [soundfile.read(folder / f"{case}_{side}.flac")[0] for side in sides]


def _figures(system: str, case: str, mos: bool) -> Iterator[tuple[str, float]]:
    far, mic = _read(DATA / "echo", case, "far", "mic")
    kind, output = case.partition("_")[0], SYSTEMS[system](far, mic)
    if kind == "mix":
        yield "SDR in double talk, dB", sdr(*_read(DATA / "echo", case, "near"), output)
    if kind in ("fst", "syn"):
        clips = "real" if kind == "fst" else "simulated"
        yield f"ERLE, {clips}, dB", erle(mic, output)
        if system == "no-suppress" and "_lin" not in case:
            linear = echo_peers.kafflow(far, mic, suppress=False, kernel=False)
            yield f"kernel gain, {clips}, dB", erle(mic, output) - erle(mic, linear)
    if mos and system != "no-suppress" and kind in ("fst", "dt", "nst"):
        echo, quality = opinion(kind, far, mic, output)
        if kind == "nst":
            yield "near end alone, MOS lost", opinion(kind, far, mic, mic)[1] - quality
        else:
            yield f"{'far end' if kind == 'fst' else 'double talk'}, echo MOS", echo
        if kind == "dt":
            yield "double talk, quality MOS", quality


def _report(system: str, mos: bool, show_cases: bool) -> None:
    figures: dict[str, dict[str, float]] = defaultdict(dict)
    with (DATA / "echo" / "MANIFEST.tsv").open() as manifest:
        for row in csv.DictReader(manifest, delimiter="\t", quoting=csv.QUOTE_NONE):
            for name, value in _figures(system, row["case"], mos):
                figures[name][row["case"]] = value
    print(f"\n{system:<34} {'all':>7} {'tuning':>7} {'held':>7} {'least':>7} {'most':>7}")
    for name, cases in sorted(figures.items()):
        values, held = np.array(list(cases.values())), np.isin(list(cases), list(HELD_OUT))
        means = values.mean(), values[~held].mean(), values[held].mean()
        print(f"  {name:<32}", *(f"{each:7.2f}" for each in (*means, values.min(), values.max())))
        if show_cases:
            print("   ", *(f"{case}={value:.2f}" for case, value in cases.items()))
    for case in EVENTS:
        far, mic = _read(DATA / "echo-events", case, "far", "mic")
        after = erle(mic, SYSTEMS[system](far, mic), AFTER_EVENT)
        print(f"  {f'ERLE after {case}, dB':<32} {after:7.2f}", flush=True)


def main() -> int:
    """Print a table for each system."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SYSTEMS, default=SYSTEMS, help="these systems")
    parser.add_argument("--no-mos", action="store_true", help="leave out AECMOS, which is slow")
    parser.add_argument("--cases", action="store_true", help="also print each clip's figures")
    options = parser.parse_args()
    if not (DATA / "echo").is_dir():
        parser.error(f"there is no folder {DATA / 'echo'}; set KAFFLOW_DATA")
    missing = 0
    for system in options.only:
        try:
            _report(system, not options.no_mos, options.cases)
        except PeerMissingError as error:
            print(f"\n{system}: NOT MEASURED: {error}")
            missing += 1
    return int(missing > 0)


if __name__ == "__main__":
    sys.exit(main())
