import json
import os
import pty
import termios
import time
import tty
from pathlib import Path

import pytest
import serial

import kafflow as kf
from kafflow.blocks.parts.serial_lines import LineSplitter
from kafflow.tables.messages import Layout
from kafflow.tables.settings import MessageSettings
from tests.messages.graphs import read_rejects, start_connected
from tests.net.peers import PATIENCE, lines, until

BLOCKS = {
    "link": {"type": "serial_source", "port": "port", "columns": {"x": ["a", "b"]}},
    "late": {"type": "delay", "input": "link", "samples": 1},
    "save": {"type": "table_sink", "path": "out.csv", "columns": {"*": "link", "*_late": "late"}},
}


class Device:
    """A pseudo-terminal behind a link, as udev makes them."""

    def plug(self):
        self._near, self._far = pty.openpty()
        tty.setraw(self._far)
        Path("port").symlink_to(os.ttyname(self._far))

    def unplug(self):
        Path("port").unlink()
        os.close(self._near)
        os.close(self._far)

    def say(self, text):
        os.write(self._near, text)


@pytest.fixture
def device(folder):
    device = Device()
    device.plug()
    yield device
    device.unplug()


def written():
    return Path("out.csv").read_text().replace(".0", "").split()[1:]


def test_it_reads_on_past_noise_and_an_unplugged_cable(device, running):
    run = running(BLOCKS)
    until(lambda: run.figure("connections") == 1)
    device.say(b"\xff\x1b[2Jboot\r\na,b\r\n1,2\r\n" + b'{"a": 3, "b": 4}\n5,')
    until(lambda: lines("out.csv") == 3)
    device.say(b"6\r7,8")
    until(lambda: lines("out.csv") == 4)
    device.unplug()
    device.plug()
    until(lambda: run.figure("connections") == 2)
    device.say(b"9,10\n")
    until(lambda: lines("out.csv") == 5)
    summary = run.stop()
    assert written() == ["1,2,0,0", "3,4,1,2", "5,6,3,4", "9,10,5,6"]
    assert summary.complete
    assert summary.figures["link"]["refused"] == 1
    assert "1 lines were left out" in str(summary.notes)


def test_a_line_that_is_under_way_at_the_start_is_no_row(device, running, monkeypatch):
    """The device talks as the port opens, and the rest of its line would pass for a row."""
    monkeypatch.setattr("kafflow.blocks.serial_source._SILENCE_SECONDS", PATIENCE)
    run = running(BLOCKS)
    until(lambda: device.say(b" ") or run.figure("connections"))
    device.say(b"3,4\n123,4\n")
    until(lambda: lines("out.csv") > 1)
    run.graph.stop()
    until(lambda: device.say(b" ") or not run.thread.is_alive())
    assert written() == ["123,4,0,0"]


def test_a_killed_run_carries_on_from_its_state(device, spawn):
    Path("graph.yaml").write_text(json.dumps({"blocks": BLOCKS}))
    for number in 1, 2:
        process = spawn("run", "graph.yaml", "--state", "state")

        def is_heard(process=process):
            device.say(b"noise\n")
            return "refused" in process.log.read_text()

        until(is_heard)
        device.say(b"%d,0\n" % number)
        until(lambda number=number: lines("out.csv") == number + 1)
        process.kill()
        process.wait()
    assert written() == ["1,0,0,0", "2,0,1,0"]


def test_a_port_that_is_absent_or_taken_is_an_error(device, running):
    absent = BLOCKS | {"link": BLOCKS["link"] | {"port": "absent"}}
    with pytest.raises(kf.KafflowError, match="absent cannot be opened: No such file"):
        kf.Graph(absent).run()
    assert not Path("out.csv").exists()
    first = running(BLOCKS)
    until(lambda: first.figure("connections"))
    with pytest.raises(kf.KafflowError, match="another program is using it"):
        kf.Graph(BLOCKS).run()


@pytest.mark.parametrize(
    ("cell_count", "chunks", "pause_s", "intact", "interrupted"),
    [
        (1, [b"21.5\r\n2", b"21.6\r\n"], 2, [b"21.5", b"21.6"], [b"2"]),
        (1, [b"2", b"2", b"21.6\n"], 2, [b"21.6"], [b"22"]),
        (1, [b"2", b"\r\n21.6\r\n"], 2, [b"21.6"], [b"2"]),
        (1, [b"2", b"1.6\n7\n"], 0.5, [b"7"], [b"21.6"]),
        (1, [b"2", b"1.6\r", b"\n"], 0.2, [b"21.6"], []),
        (1, [b"1\r", b"\n2\n", b"3\n"], 2, [b"1", b"2", b"3"], []),
        (2, [b"1,", b"2\n3", b",4\n"], 2, [b"1,2", b"3,4"], []),
        (2, [b"1,", b"3,4\n"], 0.5, [b"3,4"], [b"1,"]),
        (2, [b"1", b"3,", b"4\n"], 2, [b"3,4"], [b"1"]),
        (2, [b"1,2", b"5\n"], 2, [], [b"1,25"]),
        (2, [b"1,", b"\n"], 2, [], [b"1,"]),
        (2, [b'{"a": 1', b"}", b"\n"], 2, [b'{"a": 1}'], []),
        (2, [b'{"a": ', b'{"a": 2}\n'], 0.5, [b'{"a": 2}'], [b'{"a": ']),
    ],
)
def test_a_pause_within_a_cell_interrupts_a_line(cell_count, chunks, pause_s, intact, interrupted):
    layout = Layout(MessageSettings(columns={"x": ["a", "b"][:cell_count]}))
    splitter = LineSplitter(layout, timeout_s=0.3, skips_first_line=False)
    found = [line for chunk in chunks for line in splitter.split_lines(chunk, pause_s)]
    assert [line.data for line in found if not line.is_interrupted] == intact
    assert [line.data for line in found if line.is_interrupted] == interrupted


def test_a_reset_in_mid_line_gives_no_reading(device, running):
    run = start_connected(running, BLOCKS | {"link": BLOCKS["link"] | {"line_timeout_s": 0.05}})
    device.say(b"1,2\n9")
    until(lambda: lines("out.csv") == 2)
    time.sleep(1.5)
    device.say(b"3,4\n")
    until(lambda: lines("out.csv") == 3)
    assert run.stop().figures["link"]["refused"] == 1
    assert written() == ["1,2,0,0", "3,4,1,2"]
    assert [each["payload"] for each in read_rejects()] == ["9"]


def fail_once(monkeypatch, method_name, error):
    original = getattr(serial.Serial, method_name)

    def raise_error(*_, **__):
        monkeypatch.setattr(serial.Serial, method_name, original)
        raise error

    monkeypatch.setattr(serial.Serial, method_name, raise_error)


def test_a_termios_error_reopens_the_port(device, running, monkeypatch):
    error = termios.error(5, "Input/output error")
    fail_once(monkeypatch, "_reconfigure_port", error)
    with pytest.raises(kf.KafflowError, match="port cannot be opened: Input/output error"):
        kf.Graph(BLOCKS).run()
    run = start_connected(running, BLOCKS)
    fail_once(monkeypatch, "_reconfigure_port", error)
    fail_once(monkeypatch, "read", error)
    until(lambda: run.figure("connections") == 2)
    device.say(b"1,2\n")
    until(lambda: lines("out.csv") == 2)
    assert run.stop().complete


def test_any_other_error_in_the_reader_ends_the_run(device, running, monkeypatch):
    run = start_connected(running, BLOCKS)
    fail_once(monkeypatch, "read", RuntimeError("driver bug"))
    with pytest.raises(kf.KafflowError, match=r"reading port failed: .*driver bug"):
        run.result()
