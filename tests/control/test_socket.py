"""Steering from another process: the socket, the commands, signals and watched files."""

import fcntl
import json
import os
import signal
import stat
import subprocess
import termios
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import zmq

import kafflow as kf
from kafflow.cli.main import main
from kafflow.errors import BusyError, GoneError
from kafflow.net.control.cards import running
from kafflow.net.control.messages import Reply
from tests.control.graphs import gain, learner, lms, write
from tests.helpers import COMMAND, python, system
from tests.live.servers import PATIENCE, wait_until


def test_the_commands_steer_a_graph_that_process_drives(rng, folder, capsys):
    (x, y), graph, weights = system(rng), kf.Graph(learner()), np.zeros(2)
    with graph.listen():
        assert main(["set", "model.step_size=1e-1"]) == 0
        np.testing.assert_allclose(graph.process(x=x, y=y), lms(x, y, 0.1, weights))
        assert main(["freeze"]) == main(["save", "model", "now.kf"]) == main(["set"]) == 0
        np.testing.assert_allclose(graph.process(x=x, y=-y), x @ kf.load("now.kf").weights)
        assert main(["reset", "model"]) == main(["thaw", "model"]) == 0
        for mistake in ["set", "model.step_size=-1"], ["set", "model"], ["save"], ["reload"]:
            assert main(mistake) == 2
        np.testing.assert_allclose(graph.process(x=x, y=y), lms(x, y, 0.1))
    said = capsys.readouterr()
    assert "model.filter.step_size=0.1  a number above 0\n" in said.out
    assert "stays 0.1, and takes a number above 0" in said.err
    assert main(["set"]) == 1
    assert "no graph of yours is running" in capsys.readouterr().err


def test_values_change_together_between_buffers_while_a_caller_is_busy():
    """The two gains multiply to 1 only if both change between the same two rows."""
    blocks = {"x": kf.blocks.Inlet(), "up": gain("x", 1), "down": gain("up", 1)}
    graph = kf.Graph(blocks | {"y": kf.blocks.Outlet(input="down")}, buffer=8)

    def steer():
        with kf.Remote() as remote:
            for power in range(20):
                remote.set({"up.factor": 2.0**power, "down.factor": 2.0**-power})

    with graph.listen():
        (other := threading.Thread(target=steer)).start()
        while other.is_alive():
            assert (graph.process(np.ones(4000)) == 1).all()
    assert graph.describe()["blocks"]["up"]["settings"]["factor"]["value"] == 2.0**19


def test_one_of_several_graphs_is_chosen_by_name_and_the_others_are_listed(capsys):
    first, second = kf.Graph(learner()), kf.Graph(learner())
    with first.listen("first"), second.listen("second\x1b[2J"):
        assert main(["freeze"]) == 2
        listing = capsys.readouterr().err
        assert all(text in listing for text in ("first", r"second\x1b[2J", str(os.getpid())))
        assert main(["freeze", "--graph", "first"]) == 0
    assert [g.describe()["blocks"]["model"]["frozen"] for g in (first, second)] == [True, False]


def test_the_folder_is_the_owners_alone_and_is_left_empty(runtime_folder, monkeypatch):
    monkeypatch.delenv("KAFFLOW_RUNTIME_DIR")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(runtime_folder))
    graph, own = kf.Graph(learner()), runtime_folder / "kafflow"
    with graph.listen():
        assert stat.S_IMODE(own.stat().st_mode) == 0o700
    assert not os.listdir(own)
    own.chmod(0o710)
    with pytest.raises(kf.KafflowError, match="mode 700"), graph.listen():
        pass
    own.chmod(0o700)
    own.symlink_to(own.rename(runtime_folder / "elsewhere"))
    with pytest.raises(kf.KafflowError, match="no link"):
        kf.Remote()


def test_a_run_with_no_safe_folder_says_so_and_goes_on(runtime_folder, folder, capsys):
    runtime_folder.chmod(0o755)
    tone = {"type": "signal", "waveform": "constant", "samples": 10}
    assert main(["run", str(write({"x": tone, "louder": gain("x", 2)}))]) == 0
    assert "This run cannot be steered" in capsys.readouterr().err
    assert not os.listdir(runtime_folder)


def test_a_graph_that_nobody_calls_loads_none_of_the_machinery():
    code = """
import sys
from kafflow.net.control.listener import listening
with listening("quiet", dict): pass
print("zmq" in sys.modules)
"""
    assert python(code) == "False"


def test_bad_requests_and_stalled_clients_leave_the_socket_working():
    rows = np.arange(100_000.0).reshape(-1, 2)
    graph = kf.Graph(learner())
    with (
        graph.listen(verbs={"rows": lambda: Reply({}, {"rows": rows})}),
        kf.Remote() as remote,
        zmq.Context() as context,
        context.socket(zmq.REQ) as rude,
        context.socket(zmq.DEALER) as stalled,
    ):
        for socket in rude, stalled:
            socket.linger, socket.rcvhwm, socket.rcvtimeo = 0, 1, 1000 * PATIENCE
            socket.connect(f"ipc://{remote.cards[0].socket}")
        for _ in range(40):
            stalled.send(b'{"verb": "rows"}')
        late = {"verb": "freeze", "arguments": {"blocks": []}, "deadline": 0}
        wrong = [[], {}, {"verb": "sett"}, {"verb": "set"}, {"verb": "describe", "version": 2}]
        wrong += [{"verb": "freeze", "arguments": {"blocks": "model"}}, late]
        for request in b"\xff", b"[" * 100_000, *(json.dumps(each).encode() for each in wrong):
            rude.send(request)
            assert rude.recv_json()["error"] == ("busy" if b"deadline" in request else "refused")
        assert np.array_equal(remote.ask("rows").arrays["rows"], rows)
        assert remote.describe()["blocks"]["model"]["frozen"] is False


def test_a_client_tells_a_busy_graph_from_one_that_has_gone():
    release = threading.Event()
    with kf.Graph(learner()).listen(verbs={"stall": release.wait}):
        remote = kf.Remote()
        with pytest.raises(BusyError):
            remote.ask("stall", timeout_s=0.05)
        release.set()
    with remote, pytest.raises(GoneError):
        remote.describe()


def piped(*factors, **placed):
    blocks = {"log": {"type": "csv_source", "path": "-", "columns": ["u"]}}
    for name, factor in zip("abc", factors, strict=False):
        blocks[name] = gain(list(blocks)[-1], factor)
    blocks["save"] = {"type": "csv_sink", "path": "out.csv", "columns": {"u": list(blocks)[-1]}}
    return {
        name: block | ({"node": placed[name]} if placed else {}) for name, block in blocks.items()
    }


def written():
    lines = Path("out.csv").read_text().splitlines() if Path("out.csv").exists() else []
    return [float(line) for line in lines[1:]]


class Run(subprocess.Popen):
    """`kafflow run` on a pipe of ones."""

    def feed(self, rows=1):
        """Give it rows, and wait until they have all come out."""
        expected = len(written()) + rows
        self.stdin.write(b"1\n" * rows)
        wait_until(lambda: len(written()) == expected, "the rows")

    def hear(self, words):
        wait_until(lambda: words in Path("said").read_text(), words)


@contextmanager
def started(*options, prefix=(), nodes=1, **more):
    command = [*prefix, *COMMAND, "run", "graph.yaml", *options]
    with Path("said").open("w") as said:
        pipes = {"stdin": subprocess.PIPE, "stdout": said, "stderr": said, "bufsize": 0}
        with Run(command, start_new_session=True, **pipes, **more) as run:
            try:
                run.stdin.write(b"u\n")
                before = len(written())
                run.stdin.write(b"1\n" * 3)
                wait_until(
                    lambda: len(running()) == nodes and len(written()) == before + 3, "the run"
                )
                yield run
            finally:
                run.kill()


def test_a_run_is_set_reloaded_killed_and_carried_on(folder):
    write(piped(2))
    with started("--state", "state", "--watch") as run:
        assert main(["set", "a.factor=3"]) == 0
        run.feed()
        Path("graph.yaml").write_text("blocks: [")
        run.hear("Not reloaded; the graph goes on as it was.\ngraph.yaml:1")
        run.feed()
        write(piped(2, 10))
        run.hear("Reloaded: block 'b' is new")
        run.feed()
        run.send_signal(signal.SIGHUP)
        run.hear("Reloaded: nothing has changed")
        write(piped(2, 10) | {"log": {"type": "csv_source", "path": "-", "columns": [1]}})
        run.hear("it reads a pipe, and has changed")
        assert main(["save"]) == 0
        run.feed()
    assert not running()
    write(piped(2, 10))
    with started("--state", "state") as run:
        run.stdin.close()
        assert run.wait(PATIENCE) == 0
    assert written() == [2, 2, 2, 3, 3, 30, 30, 30, 30, 30]


def test_local_nodes_are_steered_and_reloaded_as_one_graph(folder):
    places = {"log": "near", "a": "near", "b": "far", "c": "far", "save": "far"}
    write(piped(2, 10, **places))
    with started(nodes=2) as run:
        assert main(["set", "a.factor=3", "b.factor=wrong"]) == 2
        run.feed()
        assert main(["set", "a.factor=3", "b.factor=100"]) == 0
        run.feed()
        write(piped(4, 10, **places | {"b": "near"}))
        assert main(["reload"]) == 2
        run.feed()
        write(piped(4, 10, -1, **places))
        run.send_signal(signal.SIGHUP)
        run.hear("Reloaded:")
        run.feed()
        run.stdin.close()
        assert run.wait(PATIENCE) == 0
    assert written() == [20, 20, 20, 20, 300, 300, -400]


@pytest.mark.parametrize("prefix", [(), ("nohup",)])
def test_sighup_reloads_on_a_terminal_and_closing_that_stops_the_run(folder, prefix):
    write(piped(2))
    keyboard, terminal = os.openpty()
    with started(
        prefix=prefix, preexec_fn=lambda: fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
    ) as run:
        os.close(terminal)
        write(piped(3))
        run.send_signal(signal.SIGHUP)
        run.hear("Reloaded:")
        run.feed()
        os.close(keyboard)
        if prefix:
            run.feed()
            run.stdin.close()
        assert run.wait(PATIENCE) == (0 if prefix else 1)
    assert written() == [2, 2, 2, 3] + [3] * len(prefix)


def test_a_sighup_that_comes_while_it_compiles_is_answered_later(folder, monkeypatch, capsys):
    noise = {"type": "signal", "waveform": "noise", "samples": 10**15}
    write({"x": noise, "level": {"type": "meter", "input": "x"}})
    compile_graph = kf.Graph.compile

    def hung_up(graph, **options):
        assert signal.getsignal(signal.SIGHUP) != signal.SIG_DFL
        signal.raise_signal(signal.SIGHUP)
        compile_graph(graph, **options)

    monkeypatch.setattr(kf.Graph, "compile", hung_up)
    monkeypatch.setattr(kf.Graph, "reload", lambda graph: graph.stop() or [])
    assert main(["run", "graph.yaml"]) == 1
    assert "Stopped early" in capsys.readouterr().out


@pytest.mark.parametrize(("place", "words"), [("file/x", "cannot be made"), ("file", "a folder")])
def test_a_runtime_folder_that_cannot_be_had_is_explained(place, words, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("KAFFLOW_RUNTIME_DIR", str(tmp_path / place))
    with pytest.raises(kf.KafflowError, match=rf"{words}.*KAFFLOW_RUNTIME_DIR"):
        kf.Remote()
