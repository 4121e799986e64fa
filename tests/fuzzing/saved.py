"""Saved files. Damage to a header or an array is saved again, so that its checksums hold."""

import io
import json
import re
import shutil
import struct
import threading
import warnings
import zlib
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import soundfile
from hypothesis import strategies as st

import kafflow as kf
from kafflow.testing import LENGTH, RATE
from tests.blocks.driving import build, push
from tests.blocks.test_contract import PROCESSORS, SOURCES
from tests.fuzzing.damage import (
    Target,
    array_damage,
    byte_damage,
    damaged_arrays,
    damaged_bytes,
    damaged_data,
    data_damage,
    positions,
    refusals,
    wild_fields,
)
from tests.helpers import system

_archive_damage = st.one_of(
    st.tuples(st.just("bytes"), byte_damage),
    st.tuples(st.just("header"), data_damage),
    st.tuples(st.just("arrays"), array_damage),
)


@cache
def _opened(content):
    arrays = dict(np.load(io.BytesIO(content)))
    return json.loads(str(arrays.pop("header"))), arrays


def _damaged_archive(content, how, damage):
    if how == "bytes":
        return damaged_bytes(content, damage)
    header, arrays = _opened(content)
    if how == "header":
        header = damaged_data(header, damage)
    else:
        arrays = damaged_arrays(arrays, damage)
    np.savez(file := io.BytesIO(), header=np.array(json.dumps(header)), **arrays)
    return file.getvalue()


class _Archives(Target):
    def examples(self):
        return st.tuples(st.sampled_from(self.names), _archive_damage)

    def sweep(self):
        for name in self.names:
            for damage in wild_fields(self.own_arrays(name)):
                yield name, ("arrays", damage)

    def own_arrays(self, name):
        return _opened(self.content(name))[1]

    def check(self, example):
        name, damage = example
        Path("damaged").write_bytes(_damaged_archive(self.content(name), *damage))
        with refusals(), warnings.catch_warnings(action="ignore"):
            self.use(name, "damaged")


class SavedFilters(_Archives):
    _FOLDER = Path(__file__).parents[1] / "filters/saved/1"

    def __init__(self, names=None):
        self.names = names or sorted(path.stem for path in self._FOLDER.glob("*.kf"))
        self._x, self._y = system(np.random.default_rng(0), 150)

    def content(self, name):
        return (self._FOLDER / f"{name}.kf").read_bytes()

    def use(self, name, path):
        model = kf.load(path)
        model.run(self._x, self._y)
        assert len(model.predict(self._x[:5])) == 5
        assert len(model.centers) <= len(model.weights) or not model.size


class BlockStates(_Archives):
    """Every case of the contract suite, saved halfway."""

    def __init__(self, names=None):
        self.names, self._contents = names or sorted(PROCESSORS | SOURCES), {}
        self._rows = np.random.default_rng(0).normal(size=(LENGTH, 4)) / 2
        np.save("in.npy", self._rows[:, :2])
        soundfile.write("in.wav", self._rows[:, :2], RATE, "FLOAT")
        np.savetxt("in.csv", self._rows[:, :2], delimiter=",", header="p,q", comments="")

    def content(self, name):
        if name not in self._contents:
            push(graph := build(name), self._rows[: LENGTH // 2])
            graph.save("sound")
            self._contents[name] = Path("sound").read_bytes()
        return self._contents[name]

    def own_arrays(self, name):
        """Filters are swept by themselves."""
        arrays = super().own_arrays(name)
        return {path: arrays[path] for path in arrays if not re.search(r"models\.\d", path)}

    def use(self, name, path):
        graph = build(name)
        graph.restore(path)
        push(graph, self._rows[LENGTH // 2 :])
        graph.finish()


def _damaged_entry(journal, position, damage):
    """The journal with one entry's sizes or body changed, under checksums that hold."""
    starts = [0]
    while starts[-1] < len(journal):
        rows, traced = struct.unpack_from("<QQ", journal, starts[-1])
        starts.append(starts[-1] + 24 + rows * StateFolders.ROW_BYTES + traced)
    start, end = starts[position % (len(starts) - 1) :][:2]
    sizes, body = journal[start : start + 16], journal[start + 24 : end]
    if position // 97 % 4 == 0:
        sizes = damaged_bytes(sizes, damage).ljust(16, b"\0")[:16]
    else:
        rows = struct.unpack("<QQ", sizes)[0]
        cut = rows * StateFolders.ROW_BYTES
        body = body[:cut] + damaged_bytes(body[cut:], damage)
        sizes = struct.pack("<QQ", rows, len(body) - cut)
    checks = struct.pack("<II", zlib.crc32(sizes), zlib.crc32(body))
    return journal[:start] + sizes + checks + body + journal[end:]


class StateFolders(Target):
    """What a hub and a node leave: the hub with a journal to replay, the node with rows to send."""

    ROW_BYTES = 8

    def __init__(self):
        np.save("in.npy", np.sin(np.arange(600) / 5))
        link = {"type": "surprise_sink", "input": "x", "connect_to": "ipc://hub", "tolerance": 0.1}
        self._blocks = {
            "hub": {
                "link": {"type": "surprise_source", "listen": "ipc://hub", "senders": "any"},
                "save": {"type": "array_sink", "input": "link", "path": "out.npy"},
            },
            "node": {"x": {"type": "array_source", "path": "in.npy"}, "link": link},
        }
        self.run("node", turns=5)
        self._gather("first")
        shutil.copytree("hub-state", "early")
        self._gather("second")
        # As if it had been killed: the later rows are only in the journal.
        for path in Path("hub-state").glob("checkpoint-*"):
            path.unlink()
        shutil.copy(max(Path("early").glob("checkpoint-*")), "hub-state")
        for path in Path("early").glob("journal-*"):
            shutil.copy(path, "hub-state")
        self._output = Path("out.npy").read_bytes()
        self.files = {
            name: {path: path.read_bytes() for path in sorted(Path(f"{name}-state").iterdir())}
            for name in self._blocks
        }

    def _gather(self, name):
        hub, node = kf.Graph(self._blocks["hub"]), self._blocks["node"]
        thread = threading.Thread(target=hub.run, kwargs={"state": "hub-state"})
        thread.start()
        try:
            kf.Graph(node | {"link": node["link"] | {"name": name}}).run()
        finally:
            hub.stop()
            thread.join()

    def run(self, name, turns):
        graph, taken = kf.Graph(self._blocks[name]), count(1)
        return graph.run(lambda *_: next(taken) >= turns and graph.stop(), state=f"{name}-state")

    def lay_out(self, name, files):
        shutil.rmtree(f"{name}-state")
        Path(f"{name}-state").mkdir()
        Path("out.npy").write_bytes(self._output)
        for path, content in files.items():
            path.write_bytes(content)

    def examples(self):
        in_entry = st.tuples(st.just("entry"), st.tuples(positions, byte_damage))
        return st.tuples(st.sampled_from(["hub", "node"]), positions, _archive_damage | in_entry)

    def check(self, example):
        name, position, (how, damage) = example
        files = dict(self.files[name])
        journals = [path for path in files if "journal" in path.name]
        newest = max(path for path in files if "checkpoint" in path.name)
        if how == "entry" and journals:
            files[journals[-1]] = _damaged_entry(files[journals[-1]], *damage)
        elif how == "bytes":
            path = [newest, *journals][position % (1 + len(journals))]
            files[path] = damaged_bytes(files[path], damage)
        elif how != "entry":
            files[newest] = _damaged_archive(files[newest], how, damage)
        self.lay_out(name, files)
        with refusals(), warnings.catch_warnings(action="ignore"):
            self.run(name, turns=2)
