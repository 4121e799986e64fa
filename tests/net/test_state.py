import json
import resource
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import kafflow as kf
from kafflow.graph.edges import pipes
from kafflow.graph.rhythm import Rhythm
from tests.helpers import kafflow, make
from tests.net.peers import receiving, sending, until

OUTPUTS = {"array_sink": "out.npy", "audio_file_sink": "out.wav", "csv_sink": "out.csv"}


@pytest.fixture
def blocks(folder, rng):
    np.save("in.npy", rng.normal(size=400_000) / 4)
    model = make("qklms").describe()
    return {
        "source": {"type": "array_source", "path": "in.npy", "rate": 8000},
        "taps": {"type": "delay_embedding", "input": "source", "length": 3},
        "model": {"type": "kaf", "input": "taps", "target": "source", "filter": model},
        "array": {"type": "array_sink", "input": "model", "path": "out.npy"},
        "audio": {"type": "audio_file_sink", "input": "model", "path": "out.wav"},
        "table": {"type": "csv_sink", "columns": {"x": "model"}, "path": "out.csv"},
    }


def outputs():
    return [Path(path).read_bytes() for path in OUTPUTS.values()]


@pytest.fixture
def unbroken(blocks):
    kf.Graph(blocks).run()
    expected = outputs()
    for path in OUTPUTS.values():
        Path(path).write_text("an earlier run's")
    Path("graph.yaml").write_text(json.dumps({"blocks": blocks}))
    return expected


def run_to(blocks, rows):
    graph = kf.Graph(blocks)
    return graph.run(lambda done, total: done > rows and graph.stop(), state="state")


def checkpoints():
    return sorted(Path("state").glob("checkpoint-*"))


def test_a_run_that_is_killed_again_and_again_equals_an_unbroken_one(unbroken, spawn):
    for share in 0.1, 0.4, 0.7:
        process = spawn("run", "graph.yaml", "--state", "state", "--buffer", 1)
        until(lambda: Path("out.csv").stat().st_size > share * len(unbroken[2]))  # noqa: B023
        process.kill()
        process.wait()
    for _ in range(2):
        done = kafflow("run", "--state", "state", "graph.yaml")
        assert (done.returncode, "carried on" in done.stdout) == (0, True)
        assert outputs() == unbroken
    assert set(Path("state").iterdir()) == {*checkpoints()[-2:], Path("state/.closed-sizes.json")}


@pytest.mark.parametrize("most_bytes", [2000, 3_000_000])
def test_a_rerun_carries_on_after_a_full_disk(unbroken, most_bytes):
    """A limit on the size of files fails a write as a full disk does: part of the way through."""
    limit = (most_bytes, most_bytes)
    command = "run", "graph.yaml", "--state", "state"
    done = kafflow(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert kafflow(*command).returncode == 0
    assert outputs() == unbroken


@pytest.mark.parametrize("damage", ["cut", "empty", "flip"])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(blocks, unbroken, damage):
    run_to(blocks, 100_000)
    run_to(blocks, 250_000)
    saved = bytearray(checkpoints()[-1].read_bytes())
    saved[len(saved) // 2] ^= 1
    checkpoints()[-1].write_bytes({"cut": saved[:-99], "empty": b"", "flip": saved}[damage])
    summary = kf.Graph(blocks).run(state="state")
    assert "is damaged, so the checkpoint before it is used" in summary.notes[0]
    assert outputs() == unbroken


def test_with_every_checkpoint_damaged_nothing_is_touched(blocks):
    run_to(blocks, 100_000)
    before = outputs()
    for path in checkpoints():
        path.write_text("damaged")
    with pytest.raises(kf.DataError, match=r"every checkpoint .* is damaged"):
        kf.Graph(blocks).run(state="state")
    assert outputs() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda blocks: blocks["taps"].update(length=4), "length of block 'taps' was 3"),
        (lambda blocks: blocks.pop("audio"), "other blocks or settings"),
        (lambda blocks: np.save("in.npy", -np.load("in.npy")), "in.npy has changed"),
        (lambda blocks: Path("out.csv").write_bytes(bytes(10**7)), "out.csv has changed"),
        (lambda blocks: Path("out.npy").unlink(), "out.npy has changed or gone"),
    ],
)
def test_the_state_of_another_run_is_refused_and_kept(blocks, change, message):
    run_to(blocks, 100_000)
    before = {path: path.read_bytes() for path in checkpoints()}
    change(blocks)
    with pytest.raises(kf.UsageError, match=message):
        kf.Graph(blocks).run(state="state")
    assert {path: path.read_bytes() for path in checkpoints()} == before


def test_two_runs_cannot_share_a_folder(running, address):
    running(receiving(address()), state="state")
    until(Path("out.npy").exists)
    with pytest.raises(kf.KafflowError, match="another run is using"):
        kf.Graph(receiving(address("other"))).run(state="state")


def test_an_output_that_cannot_be_added_to_is_made_again(blocks, address):
    blocks["audio"]["path"] = "out.flac"
    assert "a rerun starts again" in run_to(blocks, 100_000).notes[0]
    assert kf.Graph(blocks).run(state="state").complete
    assert len(np.load("out.npy")) == 400_000
    blocks["source"] = {"type": "zmq_source", "listen": address(), "rate": 8000}
    with pytest.raises(kf.UsageError, match="its state cannot be kept"):
        kf.Graph(blocks).run(state="state")


def test_what_was_acknowledged_survives_a_damaged_checkpoint(running, address, rng):
    rows, hub = rng.normal(size=9000), receiving(address(), senders="any")
    receiver = running(hub, state="state")
    kf.Graph(sending(rows, address())).run()
    receiver.stop()
    checkpoints()[-1].write_text("damaged")
    receiver = running(hub, state="state")
    kf.Graph(sending([1.0], address(), name="another")).run()
    receiver.stop()
    assert np.array_equal(np.load("out.npy"), np.r_[rows, 1])


@pytest.fixture
def unsaved(running, address, monkeypatch):
    """A hub's state as a kill leaves it, with acknowledged rows that only its journal has."""
    hub = receiving(address(), senders="any")
    monkeypatch.setattr(Rhythm, "due", False)
    receiver = running(hub, state="earlier")
    kf.Graph(sending(np.arange(500_000.0), address())).run()
    shutil.copytree("earlier", "state")
    receiver.stop()
    return kf.Graph(hub)


def test_a_stop_waits_until_the_journal_is_back_in_the_output(unsaved):
    unsaved.stop()
    assert unsaved.run(state="state").complete
    assert np.array_equal(np.load("out.npy"), np.arange(500_000))


def test_a_damaged_journal_is_an_error_that_leaves_the_output(unsaved):
    (journal,) = Path("state").glob("journal-*")
    journal.write_bytes(journal.read_bytes().replace(b"\xf0\x3f", b"\xf0\x40"))
    with pytest.raises(kf.DataError, match=r"journal .* is damaged"):
        unsaved.run(state="state")
    assert len(np.load("out.npy")) == 500_000


def piped(address, **settings):
    link = {"type": "zmq_sink", "input": "log", "connect_to": address, "window_mib": 0.01}
    blocks = {"log": {"type": "table_source", "path": "-"}, "link": link | settings}
    Path("node.yaml").write_text(json.dumps({"blocks": blocks}))


def table(start, stop):
    return "".join(["x\n", *(f"{i}\n" for i in range(start, stop))]).encode()


@pytest.mark.parametrize("state", [[], ["--state", "state"]])
def test_a_pipe_is_spooled_while_the_receiver_is_away(spawn, running, address, state):
    piped(address())
    node = spawn("run", "node.yaml", *state, stdin=subprocess.PIPE)
    # This is far more than the pipe, the trays and the window hold, so it returns only if spooled.
    node.stdin.write(table(0, 300_000))
    node.stdin.close()
    running(receiving(address())).result()
    assert node.wait(240) == 0
    assert np.array_equal(np.load("out.npy"), np.arange(300_000))


@pytest.mark.parametrize("more", [0, 9])
def test_a_spool_outlasts_its_process(running, address, more):
    piped(address(), timeout_s=0.2)
    done = kafflow("run", "node.yaml", "--state", "state", input=table(0, 150_000).decode())
    assert (done.returncode, "not delivered" in done.stderr) == (1, True)
    piped(address())
    receiver = running(receiving(address()))
    rest = table(150_000, 150_000 + more).decode() if more else ""
    done = kafflow("run", "node.yaml", "--state", "state", input=rest)
    assert done.returncode == 0, done.stderr
    receiver.result()
    assert np.array_equal(np.load("out.npy"), np.arange(150_000 + more))


def test_a_spool_has_a_bound(folder, address, monkeypatch, caplog):
    class Endless(kf.blocks.Signal):
        def start(self, ports):
            return Source()

    class Source(kf.graph.block.Source):
        fleeting = True

        def read(self):
            while True:
                yield {"output": np.zeros((1 << 14, 1))}

    monkeypatch.setattr(pipes, "MOST_SPOOL_BYTES", 1 << 21)
    blocks = sending([], address(), window_mib=0.01, timeout_s=0.2)
    with pytest.raises(kf.KafflowError, match="not delivered"):
        kf.Graph(blocks | {"source": Endless(waveform="noise")}).run(state="state")
    assert "the spool holds 2 MiB" in caplog.text
    assert sum(path.stat().st_size for path in Path("state").glob("journal-*")) < 3 << 20


def test_a_pipe_cannot_make_up_for_a_receiver_that_forgot(spawn, running, address):
    piped(address())
    receiver = running(receiving(address()))
    node = spawn("run", "node.yaml", stdin=subprocess.PIPE)
    node.stdin.write(table(0, 5000))
    node.stdin.flush()
    until(lambda: receiver.figure("rows") == 5000)
    receiver.stop()
    running(receiving(address()))
    assert node.wait(240) == 1
    assert "give the receiver --state" in node.log.read_text()


def test_a_pipe_to_a_pipe_carries_on_without_repeating(folder):
    late = {"type": "delay", "input": "log", "samples": 1}
    sink = {"type": "csv_sink", "path": "-", "columns": {"late": "late"}}
    blocks = {"log": {"type": "table_source", "path": "-"}, "late": late, "sink": sink}
    Path("graph.yaml").write_text(json.dumps({"blocks": blocks}))
    command = "run", "graph.yaml", "--state", "state"
    runs = [kafflow(*command, input=table(i, i + 2).decode()).stdout for i in (1, 3)]
    assert runs == ["late\n0.0\n1.0\n", "late\n2.0\n3.0\n"]


def test_another_file_on_standard_input_is_refused(folder):
    sink = {"type": "csv_sink", "path": "out.csv", "columns": {"x": "log"}}
    blocks = {"log": {"type": "table_source", "path": "-"}, "sink": sink}
    Path("graph.yaml").write_text(json.dumps({"blocks": blocks}))
    for start, status in (0, 0), (1, 2):
        Path("in.csv").write_bytes(table(start, 9))
        with Path("in.csv").open() as file:
            assert kafflow("run", "graph.yaml", "--state", "state", stdin=file).returncode == status
