"""An acknowledged row is in the file that the user will read."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import kafflow as kf
from tests.graph.copying import read_values
from tests.net.peers import receiving, sending, until
from tests.net.test_relays import relay

OUTPUT = Path("out.csv")


def build_hub_blocks(address):
    return {
        "link": {"type": "zmq_source", "listen": address, "senders": "any"},
        "save": {"type": "table_sink", "path": OUTPUT, "columns": {"x": "link"}},
    }


def send_values(address, *values):
    assert kf.Graph(sending(np.array(values, float), address, name=str(values))).run().complete


def replace_output(text):
    Path("new").write_text(text)
    Path("new").replace(OUTPUT)


def rotate_and_create():
    OUTPUT.rename("out.csv.1")
    OUTPUT.touch()


def append_without_newline():
    with OUTPUT.open("a") as file:
        file.write("9")


@pytest.mark.parametrize("state", [None, "state"])
@pytest.mark.parametrize(
    ("change_output", "kept_values"),
    [
        (lambda: replace_output(OUTPUT.read_text()), [1, 2]),
        (lambda: replace_output("x\n2.0\n"), [2]),
        (lambda: OUTPUT.rename("out.csv.1"), []),
        (rotate_and_create, []),
        (lambda: os.truncate(OUTPUT, 0), []),
        (OUTPUT.unlink, []),
        (append_without_newline, [1, 2, 9]),
    ],
)
def test_a_hub_follows_its_table(running, address, state, change_output, kept_values):
    hub = running(build_hub_blocks(address()), state=state)
    send_values(address(), 1, 2)
    change_output()
    send_values(address(), 3)
    assert read_values() == [*kept_values, 3]
    hub.stop()
    running(build_hub_blocks(address()), state=state)
    send_values(address(), 4)
    assert read_values() == [*kept_values, 3, 4]


def test_rows_that_an_editor_has_overwritten_are_kept(running, address):
    running(build_hub_blocks(address()))
    send_values(address(), 1)
    stale_text = OUTPUT.read_text()
    send_values(address(), 2)
    replace_output(stale_text)
    send_values(address(), 3)
    assert (read_values(), read_values("out.previous.csv")) == ([1, 3], [1, 2])


def test_a_hub_that_is_killed_after_a_rotation_resumes(running, address):
    hub = running(build_hub_blocks(address()), state="state")
    send_values(address(), 1, 2)
    rotate_and_create()
    send_values(address(), 3)
    with hub.graph.paused():
        shutil.copytree("state", "killed-state")
    hub.stop()
    running(build_hub_blocks(address()), state="killed-state")
    send_values(address(), 4)
    assert read_values() == [3, 4]


def test_a_hub_acknowledges_nothing_once_its_array_is_deleted(running, address):
    hub = running(receiving(address(), senders="any"))
    send_values(address(), 1, 2)
    Path("out.npy").unlink()
    with pytest.raises(kf.LinkError, match="not delivered"):
        kf.Graph(sending([3.0], address(), timeout_s=2)).run()
    with pytest.raises(kf.DataError, match="deleted or replaced"):
        hub.result()
    assert np.load("out.partial.npy").tolist() == [1, 2]


def build_caller(address):
    """Return a sender that, like one that reads a pipe, cannot send its rows again."""
    link = {"type": "zmq_sink", "input": "x", "connect_to": address, "window_mib": 0.1}
    return kf.Graph({"x": {"type": "inlet"}, "link": link})


def count_unacknowledged(caller):
    caller.process([])
    return caller["link"].report().figures["unacknowledged_rows"]


@pytest.mark.parametrize("relay_count", [1, 3])
def test_a_relay_without_state_acknowledges_only_delivered_rows(running, address, relay_count):
    hops = [(address(str(index)), address(str(index + 1))) for index in range(relay_count)]
    relays = [running(relay(*hop)) for hop in hops]
    caller = build_caller(hops[0][0])
    caller.process(np.arange(1000.0))
    until(lambda: count_unacknowledged(caller) and relays[-1].figure("rows") == 1000)
    # Receivers send an acknowledgement each second.
    relays[0].thread.join(2.5)
    assert count_unacknowledged(caller) == 1000

    for each in relays:
        each.stop()
    for hop in hops:
        running(relay(*hop))
    receiver = running(receiving(hops[-1][1]))
    until(lambda: count_unacknowledged(caller) == 0)
    assert np.load("out.npy").tolist() == list(range(1000))
    caller.process(np.arange(1000.0, 200_000))
    caller.finish()
    receiver.result()
    np.testing.assert_array_equal(np.load("out.npy"), np.arange(200_000))
