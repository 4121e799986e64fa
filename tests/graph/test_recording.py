import json
import threading
from typing import Any

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kafflow as kf
from kafflow.graph.pictures import Constellation, Power, Series, Sound, Waveform
from kafflow.graph.recording.snapshot import COUNT, HIGHEST, LOWEST, ROWS, SQUARES, SUM
from tests.helpers import system


class Showing(kf.blocks.Add):
    shown: Any

    def pictures(self, ports, state):
        return self.shown


def showing(*pictures, buffer=None, inlets=1, **stream):
    names = "abc"[:inlets]
    blocks = {name: kf.blocks.Inlet(**stream) for name in names}
    blocks["sum"] = Showing(inputs=[*names, "a"], shown=pictures)
    return kf.Graph(blocks | {"y": kf.blocks.Outlet(input="sum")}, buffer=buffer)


def learner(**settings):
    model = {"type": "qklms", "kernel": {"type": "gaussian", "width": 1}} | settings
    return kf.Graph(
        {
            "x": kf.blocks.Inlet(width=2),
            "y": kf.blocks.Inlet(),
            "model": {"type": "kaf", "input": "x", "target": "y", "filter": model},
            "out": kf.blocks.Outlet(input="model"),
        }
    )


def lanes(recorder, title=None):
    snapshot = recorder.snapshot()
    json.dumps(snapshot.header, allow_nan=False)
    picture = next(each for each in snapshot.header["pictures"] if title in (None, each["title"]))
    return [(lane, snapshot.arrays[lane["array"]]) for lane in picture["lanes"]]


def slots(samples, lane):
    starts = range(lane["start"], lane["end"], lane["stride"])
    return [samples[start : min(start + lane["stride"], lane["end"])] for start in starts]


LENGTHS = st.integers(1, 40_000)
BUFFERS = st.sampled_from([7, 64, 1000, 4096])
SPANS = st.sampled_from([None, 0.5])


@given(LENGTHS, BUFFERS, SPANS, st.sampled_from([None, 4000]))
def test_bins_hold_the_figures_of_every_row(length, buffer, recent_s, rate):
    samples = np.random.default_rng(length).normal(size=length)
    samples[np.abs(samples) < 0.01] = np.nan
    graph = showing(Series("", {"": "inputs.0"}), buffer=buffer, rate=rate)
    recorder = graph.record(recent_s)
    for piece in np.array_split(samples, 3):
        graph.process(piece)
    ((lane, bins),) = lanes(recorder)
    known = [each[~np.isnan(each)] for each in slots(samples, lane)]
    assert lane["end"] == length
    assert lane["start"] == 0 or (recent_s and length - lane["start"] >= 2000)
    assert bins[:, ROWS].sum() == length - lane["start"]
    assert bins[:, COUNT].tolist() == [len(each) for each in known]
    assert bins[:, LOWEST].tolist() == [each.min(initial=np.inf) for each in known]
    assert bins[:, HIGHEST].tolist() == [each.max(initial=-np.inf) for each in known]
    np.testing.assert_allclose(bins[:, SUM], [each.sum() for each in known], atol=1e-12)


@given(LENGTHS, BUFFERS, SPANS, st.integers(1, 3))
def test_excerpts_are_the_streams_own_rows(length, buffer, recent_s, width):
    samples = np.arange(length * width, dtype=float).reshape(length, width)
    graph = showing(Constellation("", {"": "output"}), buffer=buffer, width=width, rate=8000)
    recorder = graph.record(recent_s)
    output = graph.process(samples).reshape(length, width)
    ((lane, excerpts),) = lanes(recorder)
    for excerpt, rows in zip(excerpts, slots(output[:, 0], lane), strict=True):
        assert excerpt[~np.isnan(excerpt)].tolist() == rows[: len(excerpt)].tolist()


def test_power_covers_all_channels_and_passes_over_missing_values(rng):
    samples = rng.normal(size=(9000, 2))
    samples[5000, 1] = np.inf
    graph = showing(Power("", {"own": "inputs.0", "less": ("output", "inputs.0")}), width=2)
    recorder = graph.record()
    graph.process(samples)
    for lane, bins in lanes(recorder):
        expected = [np.sum(each[np.isfinite(each)] ** 2) for each in slots(samples, lane)]
        np.testing.assert_allclose(bins[:, SQUARES], expected)
        assert bins[:, COUNT].sum() == samples.size - 1


def test_a_series_keeps_to_its_first_key_and_its_marks():
    picture = Series("", {"": "inputs.0"}, marks={"": ("inputs.0", "inputs.1")}, key="inputs.2")
    graph, rows = showing(picture, inlets=3), np.arange(6000.0)
    recorder = graph.record()
    graph.process(a=rows, b=1.0 * (rows % 1000 == 0), c=7 + rows % 3)
    (_, line), (_, marks) = lanes(recorder)
    assert line[:, SUM].sum() == rows[::3].sum()
    assert marks[marks[:, COUNT] > 0, SUM].tolist() == [0, 3000]
    assert recorder.snapshot().header["pictures"][0]["key"] == "7"


def test_padding_is_not_recorded():
    graph = showing(Series("", {"": "inputs.1"}), inlets=2)
    recorder = graph.record()
    graph.process(a=np.ones(500), b=np.ones(200))
    graph.finish()
    assert lanes(recorder)[0][0]["end"] == 200


def test_results_are_the_same_to_the_bit_and_the_dictionary_is_seen_to_grow(rng):
    x, y = system(rng, 3000)
    graph = learner()
    recorder, recent = graph.record(), graph.record(10)
    assert graph.process(x=x, y=y).tobytes() == learner().process(x=x, y=y).tobytes()
    ((_, readings),) = lanes(recorder, "Dictionary size")
    alone, done = kf.QKLMS(kernel=kf.Gaussian(width=1)), 0
    for row, size in np.unique(readings, axis=0).astype(int):
        alone.run(x[done:row], y[done:row])
        assert size == alone.size
        done = row
    assert done == 3000
    assert len(np.unique(readings[:, 1])) > 20
    assert lanes(recent, "Dictionary size")[0][1][-1].tolist() == [3000, alone.size]
    assert recorder.snapshot().header["seconds"]["model"] > 0


def test_a_python_function_gets_the_same_buffers_when_it_is_recorded(rng):
    def sizes(recorded):
        seen = []
        blocks = learner()._host.blocks | {
            "own": kf.blocks.Python(
                input="model", function=lambda rows: seen.append(len(rows)) or rows
            ),
            "out": kf.blocks.Outlet(input="own"),
        }
        graph = kf.Graph(blocks)
        if recorded:
            graph.record()
        graph.process(x=np.ones((3000, 2)), y=np.ones(3000))
        return seen

    assert sizes(recorded=True) == sizes(recorded=False)


def test_it_holds_no_more_after_an_hour_than_after_a_minute():
    pictures = (
        Power("", {"": "output"}),
        Constellation("", {"": "output"}),
        Sound("", {"": "output"}),
    )
    graph, minute = showing(*pictures, rate=8000), np.ones(60 * 8000)
    recorder, sizes = graph.record(), []
    for _ in range(60):
        graph.process(minute)
        sizes.append(sum(array.nbytes for array in recorder.snapshot().arrays.values()))
    assert max(sizes) < 1.1 * sizes[0]


def test_detaching_stops_it_and_attaching_starts_afresh():
    graph = showing(Series("", {"": "inputs.0"}))
    graph.process(np.ones(10))
    recorder, other = graph.record(5), graph.record()
    graph.process(np.ones(20))
    recorder.detach()
    graph.process(np.ones(40))
    assert [(lane["start"], lane["end"]) for lane, _ in lanes(recorder)] == [(10, 30)]
    assert graph.record(5) is recorder
    graph.process(np.ones(80))
    assert [(lane["start"], lane["end"]) for lane, _ in lanes(recorder)] == [(70, 150)]
    assert [(lane["start"], lane["end"]) for lane, _ in lanes(other)] == [(10, 150)]
    graph.reset()
    graph.process(np.ones(5))
    assert [(lane["start"], lane["end"]) for lane, _ in lanes(other)] == [(0, 5)]


def test_pictures_go_on_through_a_reload(rng):
    (x, y), graph, plain = system(rng, 3000), learner(), learner()
    recorder, unbroken = graph.record(), plain.record()
    plain.process(x=x, y=y)
    graph.process(x=x[:1000], y=y[:1000])
    graph.reload(graph._host.blocks | {"level": {"type": "meter", "input": "y"}})
    graph.process(x=x[1000:], y=y[1000:])
    ((lane, bins),), ((_, expected),) = (
        lanes(each, "Learning curve") for each in (recorder, unbroken)
    )
    assert (lane["start"], lane["end"]) == (0, 3000)
    np.testing.assert_allclose(bins[:, SQUARES], expected[:, SQUARES])
    assert lanes(recorder, "Level")[0][1][:, ROWS].sum() == 2000


def test_another_thread_sees_only_true_rows():
    graph = showing(Waveform("", {"": "inputs.0"}), buffer=16)
    recorder, over = graph.record(10), threading.Event()

    def feed():
        start = 0
        while not over.is_set():
            graph.process(np.arange(start, start := start + 4000, dtype=float))

    thread = threading.Thread(target=feed)
    thread.start()
    try:
        seen = 0
        while seen < 200:
            ((lane, excerpts),) = lanes(recorder)
            values = excerpts[~np.isnan(excerpts)]
            assert values.tolist() == list(range(lane["start"], lane["end"]))
            seen += len(values) > 0
    finally:
        over.set()
        thread.join()


def test_a_graph_with_no_pictures_shows_what_reaches_its_ends():
    graph = showing()
    recorder = graph.record()
    graph.process(np.ones(3))
    assert lanes(recorder, "sum")[0][1][:, SUM].tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("picture", "message"),
    [
        (Series("", {"": "outptu"}), "block 'sum': a picture names no port: 'outptu'; did you"),
        (Series("", {"": "output"}, channel=1), "channel 1 of output"),
    ],
)
def test_a_wrong_picture_is_refused(picture, message):
    with pytest.raises(kf.UsageError, match=message):
        showing(picture).record()
