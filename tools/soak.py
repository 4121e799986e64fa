"""Runs each shipped graph on a day of simulated samples, through pipes, and watches it age.

The samples come in cycles. Each has silence, clipping, a gap and a change of level, and ends in a
calm stretch, where the error is measured. A graph passes if its memory stays flat, and no late
cycle is much worse than the early ones.
"""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from tools.soaks import audio, radio, sensors
from tools.soaks.harness import Reading, Scene, SoakError, soak

SCENES: dict[str, type[Scene]] = {
    scene.graph: scene for module in (sensors, radio, audio) for scene in module.SCENES
}
MOST_GROWTH_MIB = 8
FEWEST_CYCLES = 4


def judged(scene: Scene, readings: Sequence[Reading]) -> tuple[bool, str]:
    """Whether a run has aged well, and its figures. The first cycle is for learning."""
    errors, memory = np.transpose(readings[1:])
    quarter = -(-len(errors) // 4)
    early, late, worst = np.median(errors[:quarter]), np.median(errors[-quarter:]), errors.max()
    growth = memory[-quarter:].max() - memory[:quarter].max()
    sound = (
        late <= min(early + scene.most_loss_db, scene.ceiling_db)
        and worst <= early + 3 * scene.most_loss_db
        and growth <= MOST_GROWTH_MIB
    )
    return bool(sound), (
        f"{scene.measure} {early:.2f} dB early, {late:.2f} late, {worst:.2f} at worst;"
        f" {memory[-1]:.0f} MiB, {growth:+.1f} since early"
    )


def passes(scene: Scene, hours: float) -> bool:
    """Soak one graph, and print the outcome."""
    cycles = max(round(hours / 24 * scene.cycles_a_day), FEWEST_CYCLES)
    readings, fault = list[Reading](), ""
    try:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            readings.extend(soak(scene, cycles))
    except SoakError as error:
        fault = f"\n     {error}"
    sound, figures = judged(scene, readings) if len(readings) > 1 else (False, "no figures")
    sound &= not fault
    length = f"{cycles * scene.rows:,} {scene.unit}"
    print(f"{'ok  ' if sound else 'FAIL'} {scene.graph}, {length}: {figures}{fault}", flush=True)
    return sound


def main() -> int:
    """Exit with status 1 if any graph fails."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SCENES, default=list(SCENES), metavar="GRAPH")
    parser.add_argument("--hours", type=float, default=24, help="how much to simulate")
    parser.add_argument(
        "--live",
        type=float,
        metavar="MINUTES",
        help="instead, cancel echo on a private JACK server",
    )
    options = parser.parse_args()
    if options.live:
        return 0 if passes(audio.Live(), options.live / 60) else 1
    failures = [name for name in options.only if not passes(SCENES[name](), options.hours)]
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
