"""Shows what four sensors gain by learning together: python examples/diffusion.py.

Each takes noisy readings of one field, at first in its own quarter of the ground and then all over
it. diffusion.yaml runs them as four processes, which send each other weights and no readings.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import kafflow as kf

QUARTERS = {"a": (1, 1), "b": (-1, 1), "c": (-1, -1), "d": (1, -1)}
AT_HOME, ROAMING, NOISE = 3000, 3000, 0.3
STAGES = {
    "at home, last 1,000 rows": slice(AT_HOME - 1000, AT_HOME),
    "roaming, first 200 rows": slice(AT_HOME, AT_HOME + 200),
    "roaming, last 1,000 rows": slice(-1000, None),
}


def field(places: np.ndarray) -> np.ndarray:
    """What there is to learn."""
    east, north = places.T
    return np.sin(2 * east) * np.cos(1.5 * north) + np.exp(-((east - north) ** 2))


def alone(places: np.ndarray, readings: np.ndarray, step_size: float) -> np.ndarray:
    """The predictions of the same block with no neighbours."""
    model = kf.blocks.DiffusionKLMS(input="x", target="y", width=0.5, step_size=step_size)
    inlets = {"x": kf.blocks.Inlet(width=2), "y": kf.blocks.Inlet()}
    graph = kf.Graph({**inlets, "model": model, "out": kf.blocks.Outlet(input="model")})
    return graph.process(x=places, y=readings).ravel()


def together(logs: dict[str, tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
    """Each node's predictions, from `kafflow run diffusion.yaml`."""
    with tempfile.TemporaryDirectory() as folder:
        for node, log in logs.items():
            table, titles = np.column_stack(log), "east,north,reading"
            np.savetxt(f"{folder}/{node}.csv", table, delimiter=",", header=titles, comments="")
        graph = Path(__file__).with_suffix(".yaml")
        command = [sys.executable, "-m", "kafflow", "run", graph, "--folder", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)  # noqa: S603
        return [np.loadtxt(f"{folder}/{node}-out.csv", skiprows=1) for node in logs]


def main() -> None:
    """Print the error against the field itself, which no node ever sees."""
    rng, logs = np.random.default_rng(0), {}
    for node, quarter in QUARTERS.items():
        places = np.r_[rng.uniform(0, 2, (AT_HOME, 2)) * quarter, rng.uniform(-2, 2, (ROAMING, 2))]
        logs[node] = places, field(places) + NOISE * rng.normal(size=len(places))
    truth = np.array([field(places) for places, _ in logs.values()])
    ways = {
        f"alone, step {step}": [alone(*log, step) for log in logs.values()]
        for step in (0.02, 0.05, 0.1, 0.2, 0.5)
    }
    ways["together, step 0.1"] = together(logs)
    print(f"{'mean squared error, dB':<22}", *(f"{stage:>25}" for stage in STAGES))
    for way, predictions in ways.items():
        errors = (np.mean((truth - predictions)[:, rows] ** 2) for rows in STAGES.values())
        print(f"{way:<22}", *(f"{10 * np.log10(error):>25.1f}" for error in errors))


if __name__ == "__main__":
    main()
