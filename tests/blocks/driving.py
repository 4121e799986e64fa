"""A case of the contract suite as a graph, for tests that work on its saved state."""

import kafflow as kf
from kafflow.testing import RATE
from tests.blocks.test_contract import AHEAD, CASES, SOURCES


def build(case, buffer=None):
    inlet = kf.blocks.Inlet(width=2, rate=RATE)
    blocks = {"a": inlet, "b": inlet, "block": {"type": case.split()[0], **CASES[case]}}
    blocks |= AHEAD.get(case, {})
    if case in SOURCES:
        blocks["paced"] = kf.blocks.Stack(inputs=["a", "block"])
    blocks["out"] = kf.blocks.Outlet(input="paced" if case in SOURCES else "block")
    return kf.Graph(blocks, buffer=buffer)


def push(graph, rows):
    return graph.process(a=rows[:, :2], b=rows[:, 2:])
