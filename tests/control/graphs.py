"""The graphs that the tests of steering and reloading share."""

import json
from pathlib import Path

import numpy as np

LMS = {"type": "lms", "step_size": 0.05}


def learner(filter=LMS, **more):
    """A filter between a caller's `x` and `y` and its predictions."""
    return {
        "x": {"type": "inlet", "width": 2},
        "y": {"type": "inlet"},
        "model": {"type": "kaf", "input": "x", "target": "y", "filter": filter, **more},
        "out": {"type": "outlet", "input": "model"},
    }


def gain(stream, factor):
    return {"type": "gain", "input": stream, "factor": factor}


def lms(x, y, steps, weights=None):
    """The predictions of LMS by its definition, with a step size for each sample."""
    weights, predictions = np.zeros(x.shape[1]) if weights is None else weights, []
    for row, target, step in zip(x, y, np.broadcast_to(steps, len(y)), strict=True):
        predictions.append(weights @ row)
        weights += step * (target - predictions[-1]) * row
    return np.array(predictions)


def write(blocks, path="graph.yaml"):
    """Replace the file at once, as an editor does."""
    draft = Path("draft")
    draft.write_text(json.dumps({"blocks": blocks}, indent=1))
    return draft.replace(path)
