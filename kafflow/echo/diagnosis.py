"""What a canceller is achieving, and why when that is nothing."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kafflow.echo import levels
from kafflow.echo.delay import UNKNOWN
from kafflow.echo.framing import HopProcessor
from kafflow.echo.processors import Cancellation
from kafflow.native import Array
from kafflow.units import decibels

_SEARCH_S = 1.5  # how long to wait before saying that no echo was found
_NOTABLE_CLIPPING = 1e-3
_LITTLE_DB = 6
_FAR_BELOW = 1e-3
_FLOOR = 1e-12  # added to each power, so that two which have faded away count as equal


class Diagnosis(NamedTuple):
    """Figures by name, and sentences on whatever stands in the way."""

    figures: dict[str, float]
    notes: list[str]


def diagnose(cancellation: Cancellation, recent: bool) -> Diagnosis:
    """Judge the last second or so, or else the whole run. It only reads, so any thread may call.

    `echo_reduction_db` is the microphone's power over the output's while the reference plays, so
    near-end speech lowers it. `delay_ms` and `drift_ppm` are absent until an echo is found.
    """
    means, layout = cancellation.levels.means(recent), cancellation.layout
    shown = [levels.FAR, levels.MIC, levels.MIC_WHILE_FAR, levels.OUTPUT_WHILE_FAR]
    far, mic, before, after = map(decibels, means[shown] + _FLOOR)
    figures = {"far_db": far, "mic_db": mic, "echo_reduction_db": before - after}
    cancelling, lead = figures["echo_reduction_db"] >= _LITTLE_DB, UNKNOWN
    for canceller in reversed(cancellation.cancellers):
        lag, own_lead = canceller.alignment.findings(recent)
        lead = max(lead, own_lead)
        if lag != UNKNOWN or (cancelling and canceller.alignment.lag != UNKNOWN):
            figures["delay_ms"] = round(1000 * canceller.alignment.lag * layout.hop / layout.rate)
            figures["drift_ppm"] = round(canceller.room.drift.parts_per_million())
    notes = [
        *_obstacle(cancellation, means, figures, lead),
        *_clipping(means),
        *gap_notes(cancellation),
    ]
    return Diagnosis(figures, notes)


def _obstacle(
    cancellation: Cancellation, means: Array, figures: dict[str, float], lead: int
) -> Iterator[str]:
    hop_s = cancellation.layout.hop / cancellation.layout.rate
    seconds = cancellation.levels.whole[levels.HOPS] * hop_s
    if seconds == 0:
        return
    # A faint signal in which an echo was found is silent only when far below its own usual level.
    usual = (
        cancellation.levels.means(recent=False) if "delay_ms" in figures else np.ones_like(means)
    )
    silent = means < np.minimum(levels.SILENT, _FAR_BELOW * usual)
    if silent[levels.MIC]:
        yield "the microphone is silent"
    elif silent[levels.FAR]:
        yield "the reference is silent, so there is no echo to cancel"
    elif lead > 0:
        yield (
            f"the microphone has the sound {1000 * lead * hop_s:.0f} ms before the reference:"
            " far and mic are probably swapped, or else the reference arrives late"
        )
    elif "delay_ms" not in figures and figures["echo_reduction_db"] < _LITTLE_DB:
        if seconds > _SEARCH_S:
            yield (
                "no echo of the reference was found: it is unrelated to the microphone,"
                " or the delay is out of range (0 to 1 s)"
            )
        else:
            yield "too little has been heard yet to find an echo"


def _clipping(means: Array) -> Iterator[str]:
    for name, index in ("reference", levels.FAR_CLIPPED), ("microphone", levels.MIC_CLIPPED):
        if means[index] > _NOTABLE_CLIPPING:
            yield f"the {name} is clipping in {means[index]:.1%} of its samples; lower its level"


def gap_notes(processor: HopProcessor) -> Iterator[str]:
    """A note on samples that were not audio, if there were any."""
    if gaps := processor.reference.gaps + processor.signal.gaps:
        yield f"{gaps:,} samples were NaN, infinite or absurdly large, and were taken as silence"
