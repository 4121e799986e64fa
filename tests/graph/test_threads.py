"""Concurrent calls on one graph give the right result or a clear error."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kafflow as kf
from tests.control.graphs import gain


@pytest.mark.parametrize("row_count", [64, 10_000])
def test_each_call_of_process_gets_its_own_rows(row_count):
    blocks = {
        "x": {"type": "inlet"},
        "gain": gain("x", 2),
        "y": {"type": "outlet", "input": "gain"},
    }
    graph = kf.Graph(blocks)
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(
            lambda value: graph.process(np.full(row_count, value)), np.arange(2000.0)
        )
    for value, result in enumerate(results):
        np.testing.assert_array_equal(result, np.full(row_count, 2 * value))


@pytest.mark.parametrize("call", [kf.Graph.run, kf.Graph.finish, lambda graph: graph.restore("x")])
def test_a_running_graph_refuses_a_second_run(call):
    blocks = {
        "x": {"type": "signal", "waveform": "noise", "samples": 10**15},
        "level": {"type": "meter", "input": "x"},
    }
    graph = kf.Graph(blocks)
    has_started = threading.Event()
    with ThreadPoolExecutor() as pool:
        pool.submit(graph.run, lambda *_: has_started.set())
        try:
            assert has_started.wait(240)
            with pytest.raises(kf.BusyError, match="the graph is running"):
                call(graph)
        finally:
            graph.stop()
