"""A live graph resumes its MQTT and serial sources from a checkpoint in mid-run."""

import os
import pty
import tty
from pathlib import Path

import pytest

import kafflow as kf
from kafflow.net.control.cards import running
from tests.live.graphs import ROOM, RUN, write
from tests.live.servers import wait_until
from tests.messages.broker import Broker
from tests.messages.graphs import read_values

pytestmark = pytest.mark.live

BATCH_SIZE = 512


def check_restart_after_kill(jack, source, send_payload):
    """Each run takes one batch before a checkpoint and one after it, and is then killed."""
    save = {"type": "table_sink", "path": "out.csv", "columns": {"k": "link.key", "x": "link"}}
    blocks = {"link": source, "room": {**ROOM, "input": "link"}, "save": save}
    command, rejects = [*RUN, write(blocks), "--state", "state"], Path("out.rejects.jsonl")

    def is_receiving():
        assert process.poll() is None, process.stderr.read()
        send_payload(b"noise\n")
        return rejects.exists() and running()

    for batch_index in 0, 2:
        rejects.unlink(missing_ok=True)
        with jack.room("wire"), jack.running(*command) as process:
            wait_until(is_receiving, "the source")
            for start in batch_index * BATCH_SIZE, (batch_index + 1) * BATCH_SIZE:
                with kf.Remote() as remote:
                    assert remote.checkpoint() == ["state"]
                send_payload(b"".join(b"%d\n" % each for each in range(start, start + BATCH_SIZE)))
                wait_until(lambda last=start + BATCH_SIZE - 1: last in read_values(), "the rows")
            process.kill()
    assert read_values() == list(range(4 * BATCH_SIZE))


def test_an_mqtt_source_resumes(jack, folder, program):
    with Broker(program("mosquitto"), folder) as broker:
        source = {"type": "mqtt_source", "broker": broker.start().address, "topic": "in"}
        check_restart_after_kill(jack, source, lambda payload: broker.publish([("in", payload)]))


def test_a_serial_source_resumes(jack):
    device, port = pty.openpty()
    tty.setraw(port)
    with open(device, "wb", buffering=0) as board, open(port, "rb"):
        source = {"type": "serial_source", "port": os.ttyname(port)}
        check_restart_after_kill(jack, source, board.write)
