"""Graph files are only checked. One is also run if all that it can touch is its caller."""

import json
from pathlib import Path

import numpy as np
from hypothesis import strategies as st
from ruamel.yaml import YAML

import kafflow as kf
from kafflow.graph.nodes.sites import check_placed
from kafflow.graph.planning.plan import plan
from kafflow.graph.reading.template import Template, shipped
from tests.fuzzing.damage import (
    Target,
    byte_damage,
    damaged_bytes,
    damaged_data,
    data_damage,
    positions,
    refusals,
)

CLOSED = b"""
params: {factor: {type: float, default: 0.5}, taps: {type: floats, default: [1, 2]}}
nodes: {}
blocks:
  x: {type: inlet, width: 2, rate: 8000}
  sum: {type: add, inputs: [x, back]}
  late: {type: delay, input: sum, samples: 3}
  back: {type: gain, input: late, factor: "${factor}"}
  smooth: {type: fir, input: sum, taps: "${taps}"}
  slow: {type: resample, input: smooth, rate: 6000}
  one: &one {type: select, input: slow, channels: [1]}
  other: {<<: *one, channels: [0], options: [channels]}
  window: {type: delay_embedding, input: one, length: 4}
  model:
    type: kaf
    input: window
    target: other
    filter: {type: qklms, kernel: {type: gaussian, width: 1}, budget: 20, quantization: 0.1}
  level: {type: meter, input: model.error, skip: 5}
  y: {type: outlet, input: model}
"""
PLACED = b"""
nodes: {a: {address: "ipc://a", timeout_s: 5}, b: {address: "ipc://b", insecure: true}}
blocks:
  noise: {type: signal, waveform: noise, samples: 10, node: a}
  louder: {type: gain, input: noise, factor: 2, node: b}
  link: {type: zmq_sink, input: louder, connect_to: ["ipc://c"], name: n, window_mib: 1}
"""
_SYNTAX = [
    *(b"&a ", b"*a", b"*one", b"<<: ", b"<<: *one\n", b"? ", b"- ", b"[" * 30, b"{", b": ", b"\t"),
    *(b"!!int ", b"!!float ", b"!!bool ", b"!!null ", b"!!binary ", b"!!set ", b"!python ", b"! "),
    *(b"%YAML 1.1\n---\n", b"%YAML 1.9\n---\n", b"%YAML 9.9\n---\n", b"---\n", b"|\n", b">9\n"),
    *(b'"\\U99999999"', b'"\\ud800"', b'"\\0"', b"0x", b"0o_", b"._", b"9" * 5000, b"\xff\xfe"),
]
_syntax_damage = st.lists(
    st.tuples(positions, st.integers(0, 6), st.sampled_from(_SYNTAX)), min_size=1, max_size=2
)
_CLOSED_TYPES = {each["type"] for each in YAML().load(CLOSED)["blocks"].values()}


class GraphFiles(Target):
    def __init__(self):
        self._texts = {name: path.read_bytes() for name, path in shipped().items()}
        self._texts |= {"closed": CLOSED, "placed": PLACED}
        del self._texts["demo"]  # Its scene takes a second to make.
        self._data = {name: YAML(typ="safe").load(text) for name, text in self._texts.items()}

    def examples(self):
        names = st.just("closed") | st.just("placed") | st.sampled_from(sorted(self._texts))
        return st.tuples(names, st.just("bytes"), byte_damage | _syntax_damage) | st.tuples(
            names, st.just("data"), data_damage
        )

    def sweep(self):
        for position, byte in enumerate(b"\n" + CLOSED[:160]):
            if byte in b"\n :":
                yield from (("closed", "bytes", [(position, 0, each)]) for each in _SYNTAX)

    def check(self, example):
        name, how, damage = example
        if how == "bytes":
            text = damaged_bytes(self._texts[name], damage)
        else:
            text = json.dumps(damaged_data(self._data[name], damage))
            text = text.replace("NaN", ".nan").replace("Infinity", ".inf").encode()
        Path("graph.yaml").write_bytes(text)
        with refusals():
            template = Template("graph.yaml")
            blocks = template.blocks({}, complete=False)
            if template.is_placed:
                check_placed(blocks, template.nodes({}), template.problems)
            plan(blocks, template.problems)
            if name == "closed" and {each["type"] for each in blocks.values()} <= _CLOSED_TYPES:
                kf.Graph.from_yaml("graph.yaml").process(np.sin(np.arange(200.0)).reshape(-1, 2))
