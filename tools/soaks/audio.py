"""A call that goes on all day.

`echo-live` and `virtual-mic` have the canceller of `echo`, between devices; `Live` runs that.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from kafflow.echo import simulation
from tests.live.graphs import cancelling, write
from tests.live.servers import Jack
from tools.soaks.harness import CALM, Arrays, Scene, SoakError, decibels

_DOUBLE_TALK = (0.5, 0.6)


class Echo(Scene):
    """An overdriven loudspeaker in a room. The suppressor would hide the canceller's ageing."""

    graph = "echo"
    options = "--far far.au --mic mic.au --out out.au --no-suppress"
    outputs = ("out.au",)
    rate, rows, cycles_a_day = 16000, 120 * 16000, 720
    unit, measure, ceiling_db = "samples at 16 kHz", "echo left", -20.0

    @cached_property
    def _call(self) -> Arrays:
        rng = np.random.default_rng(0)
        far = simulation.voice(rng, self.rows, self.rate, 120) * self.levels(4)
        mic = simulation.reverberate(rng, 0.3 * np.tanh(far / 0.3), self.rate, 0.1)
        talk = mic[self.span(_DOUBLE_TALK)]
        talk += 0.4 * simulation.voice(rng, len(talk), self.rate, 210)
        mic += 1e-4 * rng.normal(size=self.rows) * (self.levels(1) > 0)
        return {"far.au": np.clip(far, -1, 1), "mic.au": self.with_gap(self.clipped(mic, 0.05))}

    def inputs(self, cycle: int) -> Arrays:
        """Every cycle is the same."""
        return self._call

    def error_db(self, cycle: int, given: Arrays, made: Arrays) -> float:
        """The output against the microphone."""
        if not np.isfinite(made["out.au"]).all():
            raise SoakError(f"cycle {cycle} is not finite")
        calm = self.span(CALM)
        return decibels(made["out.au"][calm]) - decibels(given["mic.au"][calm])


class Live(Echo):
    """The tests' private JACK server, with a client that stands for the room."""

    graph = "live echo"
    outputs = ("out.au", "mic.au")
    rows, cycles_a_day = 30 * 16000, 2880
    unit, most_loss_db = "samples at 16 kHz on JACK", 2.0

    def inputs(self, cycle: int) -> Arrays:
        """The room makes the microphone's."""
        return {"far.au": self._call["far.au"]}

    def error_db(self, cycle: int, given: Arrays, made: Arrays) -> float:
        """The output against the microphone, as recorded."""
        return super().error_db(cycle, made, made)

    def commands(self, cycles: int) -> list[str]:
        """Play, record and cancel on one device."""
        return [write(cancelling("far.au", "mic.au", "out.au"))]

    @contextmanager
    def environment(self) -> Iterator[Mapping[str, str]]:
        """The server and the room."""
        with Jack() as jack, jack.start().room("echo"):
            yield jack.environment

    def check(self, summary: dict[str, Any]) -> None:
        """No audio may be lost."""
        print(f"     the device: {summary['figures']['room']}")
        for name, figures in summary["figures"].items():
            if figures.get("dropouts") or figures.get("dropped_rows"):
                raise SoakError(f"block {name!r} lost audio: {'; '.join(summary['notes'])}")


SCENES = [Echo]
