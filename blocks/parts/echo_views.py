"""The pictures of the echo blocks."""

from collections.abc import Iterator

import numpy as np

from kafflow.echo.delay import UNKNOWN
from kafflow.echo.processors import Cancellation
from kafflow.graph.pictures import Curve, Picture, Power, Sound, Spectrogram, Trend
from kafflow.native import Array
from kafflow.native.gauges import Gauge


def before_and_after(before: str) -> Iterator[Picture]:
    """An input port beside the output."""
    both = {"before": before, "after": "output"}
    yield Spectrogram("Spectrogram", both)
    yield Sound("Listen", both)
    yield Power(
        "Echo reduction (ERLE)",
        {"": before},
        over="output",
        smoothing_s=0.5,
        caption="The power before over that after. It falls while nothing plays, and while someone"
        " near talks, which lowers the summary's figure too.",
    )
    yield Power("Levels", both, smoothing_s=0.05, caption="In dB from full scale.")


def findings(cancellation: Cancellation) -> Iterator[Picture]:
    """What the first microphone's canceller has learnt."""
    canceller, layout = cancellation.cancellers[0], cancellation.layout
    hop_ms = 1000 * layout.hop / layout.rate
    delay = Gauge(
        lambda lag: np.where(lag == UNKNOWN, np.nan, lag * hop_ms),
        Gauge.of(canceller.alignment, "lag"),
    )
    yield Trend("Delay of the echo", {"": delay}, "ms", caption="Blank until an echo is found.")

    def curves() -> tuple[Array, dict[str, Array]]:
        learnt = [reference.loudspeaker.curve.learnt() for reference in canceller.references]
        labels = ["learnt"] if len(learnt) == 1 else ["left", "right"]
        lines = {label: y for label, (_, y) in zip(labels, learnt, strict=True)}
        return learnt[0][0], lines | {"no distortion": learnt[0][0]}

    if canceller.kernels:
        yield Curve(
            "Loudspeaker curve",
            curves,
            "given, as a share of the peak",
            "played",
            guide="no distortion",
            caption="It flattens where the loudspeaker is overdriven.",
        )
