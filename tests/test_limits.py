"""Each row of docs/limits.md gives a number, and the code refuses one more than that."""

import json
import os
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

import kafflow as kf
from kafflow import storage
from kafflow.blocks.parts import known_symbols
from kafflow.net.endpoints import Dialer
from kafflow.tables.messages import Layout, Message, MessageReader
from kafflow.tables.rows import split_text
from kafflow.tables.settings import MessageSettings
from tests.tables.helpers import copied, read, saved

PAGE = (Path(__file__).parents[1] / "docs/limits.md").read_text()
UNITS = {"": 1, "bytes": 1, "%": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
ROWS = [row for row in re.findall(r"(?m)^\| (.+) \| (.+) \|$", PAGE) if row[0] != "What"]
BREACHES = {}


def past(start, message):
    """The function makes `count` of what the row is about. {} in `message` is the row's figure."""
    return lambda breach: BREACHES.setdefault(start, (breach, message))


def check(text):
    kf.Graph.from_yaml(saved(text, "graph.yaml"))


def fed(block, width=1, **inlet):
    return kf.Graph({"x": kf.blocks.Inlet(width=width, **inlet), "block": block})


def table(block, text="a,b\n1,2\n"):
    kf.Graph.from_yaml(block.pop("graph"), input=saved(text), out="out.csv", **block).run()


@past("A graph file", "at most {}")
def _(count):
    check("#" * count)


@past("Values in it", "{} values")
def _(count):
    check(f"a: &a [{'0,' * 999}]\nb: [{'*a,' * (count // 1000)}]")


@past("Text that", "{}")
def _(count):
    block = "{type: inlet, dtype: '" + "${a}" * (count // 1000 + 1) + "'}"
    check(f"params: {{a: {{default: {'a' * 1000}}}}}\nblocks: {{x: {block}}}")


@past("Levels", "{} levels")
def _(count):
    check("[" * count + "]" * count)


@past("Subgraphs", "{} deep")
def _(count):
    for level in range(count):
        saved(f"blocks: {{in: {{type: subgraph, graph: {level + 1}.yaml}}}}", f"{level}.yaml")
    saved("blocks: {x: {type: signal, waveform: noise, samples: 1}}", f"{count}.yaml")
    kf.Graph.from_yaml("0.yaml")


@past("Blocks", "{} blocks")
def _(count):
    kf.Graph({str(index): kf.blocks.Inlet() for index in range(count)})


@past("Nodes", "{} nodes")
def _(count):
    noise = {"type": "signal", "waveform": "noise", "samples": 1}
    blocks = {f"b{index}": noise | {"node": f"n{index}"} for index in range(count)}
    kf.Graph.from_yaml(saved(json.dumps({"blocks": blocks}), "graph.yaml"), node="n0")


@past("The width", "{} wide")
def _(count):
    kf.Graph({"x": kf.blocks.Inlet(width=count)})


@past("`--buffer`", "1 to {}")
def _(count):
    kf.Graph({"x": kf.blocks.Inlet()}, buffer=count)


@past("How far", "{} ahead")
def _(count):
    inlet = kf.blocks.Inlet(width=1024)
    graph = kf.Graph({"a": inlet, "b": inlet, "sum": kf.blocks.Add(inputs=["a", "b"])})
    graph.process(a=np.broadcast_to(0.0, (2 * count // (8 * 1024) + 1, 1024)))


@past("The state", "budget .* would not fit in memory")
def _(percent):
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    kf.QKLMS(kernel=kf.Gaussian(1), budget=memory * percent // 100 // 8000).run(
        [[0.0] * 1000], [0.0]
    )


@past("`channels`", "at most {}")
def _(count):
    kf.blocks.KAF(input="x", target="x", channels=count)


@past("Products", "at most {}")
def _(count):
    kf.Volterra(order=2).run(np.zeros((1, round((2 * count) ** 0.5))), [0.0])


@past("A saved file", "more than {}")
def _(count):
    with zipfile.ZipFile("large.kf", "w") as archive:
        archive.writestr("header.npy", b"")
        archive.getinfo("header.npy").file_size = count
    storage.load("large.kf", "filter")


@past("Channels of a sound device", "at most {}")
def _(count):
    kf.blocks.AudioInput(channels=count)


@past("Loudspeakers", "mono or stereo, but it has 3")
def _(count):
    inlets = {"x": kf.blocks.Inlet(width=count, rate=16000), "mic": kf.blocks.Inlet(rate=16000)}
    kf.Graph(inlets | {"block": kf.blocks.EchoCanceller(far="x", mic="mic")})


@past("Microphones", "1 to {} channels")
def _(count):
    inlets = {"x": kf.blocks.Inlet(width=count, rate=16000), "far": kf.blocks.Inlet(rate=16000)}
    kf.Graph(inlets | {"block": kf.blocks.EchoCanceller(far="far", mic="x")})


@past("A WAV", "at most {}")
def _(count):
    graph = fed(kf.blocks.AudioFileSink(input="x", path="out.wav"), rate=8000)
    graph.process([0.0])
    os.truncate("out.wav", count)  # A hole, which takes no room.
    try:
        graph.process([0.0])
    finally:
        os.truncate("out.wav", 0)


@past("Columns in a file", "1 to {} columns")
def _(count):
    read(saved(json.dumps({f"c{index}": 0 for index in range(count)}), "in.jsonl"))


@past("A line", "line.* {}")
def _(count):
    read(saved("a,b\n" + "1,2\n" * 3 + "1," + "x" * count + "\n"), ["a"])


@past("Characters", r"limit \({}\)")
def _(count):
    split_text(["x" * count], ",", ended=True)


@past("A key,", "at most {}")
def _(count):
    copied(saved(f"k,v\n{'k' * count},1\n"), key="k", columns={"k": "log.key"})


@past("A carried cell", "at most {}")
def _(count):
    copied(saved(f"note,v\n{'n' * count},1\n"), carry="all")


@past("Keys,", "more than 2 keys")
def _(count):
    """So many models would take long to build."""
    assert kf.blocks.Forecast(input="x").max_keys == count - 1
    settings = {"column": "v", "key": "k", "light": True, "max_keys": 2}
    table({"graph": "forecast", **settings}, "k,v\na,1\nb,1\nc,1\n")


@past("`--max-keys`", "at most {}")
def _(count):
    table({"graph": "forecast", "column": "a", "max_keys": count})


@past("Horizons", "at most {}")
def _(count):
    table({"graph": "forecast", "column": "a", "horizon": range(1, count + 1)})


@past("Rows of a horizon", "at most {}")
def _(count):
    table({"graph": "forecast", "column": "a", "horizon": count})


@past("Inputs times lags", "1 to {} features")
def _(count):
    table({"graph": "identify", "inputs": "a", "target": "b", "lags": count})


@past("Columns of `fill-gaps`", "1 to {} columns")
def _(count):
    fed(kf.blocks.FillGaps(input="x"), width=count)


@past("Samples a symbol", "at most {}")
def _(count):
    kf.blocks.Synchronizer(input="x", training="sent.npy", samples_per_symbol=count)


@past("Points", "2 to {}")
def _(count):
    np.save("sent.npy", np.random.default_rng(0).permutation(4 * count) % count)
    fed(kf.blocks.Equalizer(input="x", training="sent.npy"))


@past("Symbols of a training", "more than {} symbols")
def _(count):
    Path("sent.ri8").touch()
    os.truncate("sent.ri8", count)
    known_symbols.read_symbols(Path("sent.ri8"))


@past("Senders", "1 to {}")
def _(count):
    kf.blocks.ZMQSource(listen="ipc://link", senders=count)


@past("A sender's name", "1 to {}")
def _(count):
    kf.blocks.ZMQSink(input="x", connect_to="ipc://link", name="n" * count)


@past("A frame", "hold 2097152 bytes")
def _(count):
    Dialer("ipc://link", None).send(b"", bytes(count))


@past("Neighbours", "at most {}")
def _(count):
    kf.blocks.DiffusionKLMS(input="x", target="x", width=1, neighbors=["x"] * count)


def receive(payload):
    def refuse(rejection):
        raise kf.DataError(rejection.reason)

    MessageReader(Layout(MessageSettings()), refuse).read([Message(payload, {})])


@past("An MQTT message", "more than {}")
def _(count):
    receive(b" " * count)


@past("A field", "more than {}")
def _(count):
    receive(b"0" * count)


@pytest.mark.parametrize(("what", "figure"), ROWS, ids=[what[:24] for what, _ in ROWS])
def test_one_more_than_the_page_allows_is_refused(what, figure, folder):
    ((breach, message),) = (BREACHES[start] for start in BREACHES if what.startswith(start))
    figure = figure.replace(",", "")
    number, _, unit = figure.partition(" ")
    with pytest.raises(kf.KafflowError) as refusal:
        breach(int(number) * UNITS[unit] + 1)
    words = re.sub(r"(?<=\d),(?=\d)", "", str(refusal.value))
    assert re.search(message.format(figure) + r"(?!\d)", words), words


def test_every_limit_that_is_tested_is_on_the_page():
    assert len(BREACHES) == len(ROWS)
