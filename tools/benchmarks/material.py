"""Simulated input of any length, as arrays and as the files that graphs read."""

from pathlib import Path

import duckdb
import numpy as np
import soundfile

from benchmarks.links import ECHOES, amplified, capture, square_qam
from kafflow.echo.simulation import simulate
from kafflow.native import Array

RATE, TRAINING = 16000, 4000
_SCENE_SECONDS = 8


def series(count: int) -> dict[str, Array]:
    """A daily cycle in noise, and a reading that follows it nonlinearly."""
    noise = np.random.default_rng(0).normal(size=(2, count))
    drive = np.sin(np.arange(count) * 2 * np.pi / 144) + 0.3 * noise[0]
    return {"u": drive, "y": np.tanh(2 * np.roll(drive, 1)) + 0.05 * noise[1]}


def audio(count: int) -> dict[str, Array]:
    """A distorting loudspeaker in a room, on a loop."""
    scene = simulate(RATE, _SCENE_SECONDS)
    return {"far": np.resize(scene.far[:, 0], count), "mic": np.resize(scene.mic, count)}


def radio(count: int) -> dict[str, Array]:
    """16-QAM symbols, and their capture at one and at two samples a symbol; and an amplifier."""
    sent = np.random.default_rng(0).choice(square_qam(16), count)
    signals = {"sent": sent, "heard": np.convolve(sent, [1, 0.2j, -0.1])[:count]}
    signals["captured"] = capture(sent, 28, saturation=1.5, echoes=ECHOES)
    signals["driven"] = signals["captured"][:count]
    signals["amplified"] = amplified(np.convolve(signals["driven"], ECHOES)[:count], 1.5)
    return {name: signal.astype(np.complex64) for name, signal in signals.items()}


def save_series(folder: Path, count: int) -> None:
    """`log.csv`, with timestamps, and a gap in every thousand rows."""
    columns = {"row": np.arange(count), **series(count)}  # noqa: F841 - DuckDB reads it by name
    duckdb.sql(
        "SELECT TIMESTAMP '2020-01-01' + to_minutes(10 * row) AS time, round(u, 4) AS u,"
        " CASE WHEN row % 1000 < 990 THEN round(y, 4) END AS y FROM columns"
    ).to_csv(f"{folder}/log.csv")


def save_audio(folder: Path, count: int) -> None:
    """`far.wav` and `mic.wav`."""
    for name, samples in audio(count).items():
        soundfile.write(folder / f"{name}.wav", samples, RATE)


def save_radio(folder: Path, count: int) -> None:
    """A .npy file for each signal, and `training.npy`."""
    signals = radio(count)
    for name, samples in (signals | {"training": signals["sent"][:TRAINING]}).items():
        np.save(folder / name, samples)
