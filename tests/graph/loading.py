"""Graphs from the text of their file."""

from pathlib import Path

import pytest

import kafflow as kf
from kafflow.graph.problems import GraphError


def load(text, **params):
    Path("g.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return kf.Graph.from_yaml("g.yaml", **params)


def mistakes(text, **params):
    with pytest.raises(GraphError) as caught:
        load(text, **params)
    return caught.value.mistakes
