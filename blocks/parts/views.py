"""Pictures that several blocks share."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from kafflow.blocks.parts.score import Score
from kafflow.filters.parts.model import Model
from kafflow.graph.block import Ports
from kafflow.graph.pictures import Picture, Power, Series, Trend
from kafflow.sensing.predictor import Predictor
from kafflow.sensing.tally import Tally
from kafflow.units import decibels

_CLOSE_UP_ROWS = 300
_BASELINES = {"baseline_mean_db": "the mean", "baseline_persistence_db": "the previous target"}


def dictionary_size(model: Model, caption: str = "") -> Iterator[Picture]:
    """The growth of a filter's dictionary, unless it is linear."""
    if (gauge := model.size_gauge()).words():
        yield Trend("Dictionary size", {"": gauge}, "centres", caption=caption)


def learning_curve(
    ports: Ports, score: Score, lines: Mapping[str, str | tuple[str, str]]
) -> Picture:
    """Errors, beside the baselines in a block's score."""

    def levels() -> dict[str, float]:
        figures = score.figures(ports.outputs["error"].width)
        return {label: float(figures.get(name, math.nan)) for name, label in _BASELINES.items()}

    caption = "Mean squared error, before each row is learnt. Dashed: that of simpler predictors."
    return Power("Learning curve", lines, levels=levels, caption=caption)


def learning(ports: Ports, target: str, predictor: Predictor, tally: Tally) -> Iterator[Picture]:
    """How a keyed block learns, given its first key's predictor."""

    def levels() -> dict[str, float]:
        return {"persistence": decibels(tally.persistence / tally.rows) if tally.rows else math.nan}

    has_keys = "key" in ports.inputs and bool(ports.inputs["key"].names)
    caption = (
        "Mean squared error" + " of all keys" * has_keys + ". Dashed: repeating the last value."
    )
    yield Power("Learning curve", {"error": (target, "prediction")}, levels=levels, caption=caption)
    yield from dictionary_size(predictor.runner.models[0], "That of the first key." * has_keys)


def with_close_up(series: Series) -> Iterator[Picture]:
    """The whole of a series, and then its end."""
    yield replace(series, wide=True)
    yield replace(series, title="The last rows", last_rows=_CLOSE_UP_ROWS, wide=True)


def channel_name(ports: Ports, port: str, channel: int = 0) -> str:
    """An input channel's title in its table, if it came from one."""
    stream = ports.inputs[port]
    if stream.names:
        return stream.names[channel]
    return f"{port} {channel + 1}" if stream.width > 1 else port
