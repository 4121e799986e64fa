"""A message that gives no row is kept, and the service goes on."""

import base64
from pathlib import Path

import numpy as np
import pytest

import kafflow as kf
from kafflow.blocks.parts.rejects import RejectsFile
from kafflow.tables.messages import Message, Rejection
from tests.messages.graphs import (
    build_logger,
    read_rejects,
    read_values,
    start_connected,
    stop_after_value,
)
from tests.net.peers import until as wait_until

REJECTION = Rejection("reason", Message(b"payload", {}))


def test_rejected_messages_are_kept_whole(broker, running):
    run = start_connected(running, build_logger(broker.start()))
    payloads = [b"ERR\x1b", b"\xff\x00", b"1" * 100_000, b"1\nbad\n2", b'[3, {"a": 1}]', b"4"]
    broker.publish([("in/a", payload) for payload in payloads])
    summary = stop_after_value(run, 4)
    assert read_values() == [1, 2, 3, 4]
    records = read_rejects()
    kept = {
        each["payload"].encode() if "payload" in each else base64.b64decode(each["payload_base64"])
        for each in records
    }
    assert kept == {*payloads[:3], b"bad", b'{"a": 1}'}
    assert all(each["topic"] == "in/a" and each["reason"] and each["received"] for each in records)
    assert summary.figures["link"]["refused"] == len(records) == 5
    assert "kept in out.rejects.jsonl" in str(summary.notes)


def test_a_rejected_message_is_on_disk_before_its_puback(scripted_broker, running):
    running(build_logger(scripted_broker, rejects="bad.jsonl"))
    scripted_broker.accept_subscriber()
    scripted_broker.deliver_message(b"ERR", packet_id=1)
    assert [each["payload"] for each in read_rejects("bad.jsonl")] == ["ERR"]


def build_forecaster(broker, max_keys):
    blocks = build_logger(broker)
    model = {"type": "forecast", "input": "link", "key": "link.key", "light": True}
    blocks["model"] = model | {"max_keys": max_keys}
    blocks["save"]["columns"]["prediction"] = "model"
    return blocks


def test_a_key_over_max_keys_is_rejected_and_the_limit_may_change(broker, running):
    broker.start()
    value = 0
    for max_keys, keys in (2, "abcab"), (2, "cba"), (3, "cdb"), (1, "dabc"):
        run = start_connected(running, build_forecaster(broker, max_keys))
        broker.publish([(f"in/{key}", value + index) for index, key in enumerate(keys)])
        value += len(keys)
        assert stop_after_value(run, value - 1).complete
    records = read_rejects()
    assert [(each["topic"], each["payload"]) for each in records] == [
        ("in/c", "2"),
        ("in/c", "5"),
        ("in/d", "9"),
        ("in/d", "11"),
    ]
    assert "`max_keys` of block 'model' (2)" in records[0]["reason"]
    assert read_values() == [each for each in range(15) if each not in (2, 5, 9, 11)]


def test_a_reload_raises_max_keys_and_keeps_the_models(broker, running):
    run = start_connected(running, build_forecaster(broker.start(), 1))
    broker.publish([("in/b", 1), ("in/c", 2), ("in/b", 3)])
    wait_until(lambda: 3 in read_values())
    assert run.graph.reload(build_forecaster(broker, 2)) == [
        "block 'model' has changed, and carries on"
    ]
    broker.publish([("in/c", 4), ("in/d", 5), ("in/b", 6)])
    stop_after_value(run, 6)
    assert read_values() == [1, 3, 4, 6]


@pytest.mark.parametrize("max_keys", [1, 3, 50])
def test_a_saved_keyed_block_continues_under_another_max_keys(folder, rng, max_keys):
    def build_graph(limit):
        model = kf.blocks.Forecast(input="x", key="k", light=True, max_keys=limit)
        inlets = {"x": kf.blocks.Inlet(), "k": kf.blocks.Inlet()}
        return kf.Graph(inlets | {"model": model, "y": kf.blocks.Outlet(input="model")})

    rows = {"x": rng.normal(size=90), "k": np.arange(90.0) % 3}
    original, resumed = build_graph(5), build_graph(max_keys)
    original.process(**rows)
    original.save("saved.npz")
    resumed.restore("saved.npz")
    np.testing.assert_equal(resumed.process(**rows), original.process(**rows))


def test_the_rejects_file_is_rotated_and_survives_a_cut_off_record(folder, monkeypatch):
    monkeypatch.setattr("kafflow.blocks.parts.rejects.MAX_FILE_BYTES", 100)
    Path("bad.jsonl").write_text('{"cut')
    rejects = RejectsFile("link", Path("bad.jsonl"))
    for _ in range(3):
        rejects.append([REJECTION])
    (record,) = Path("bad.jsonl").read_text().splitlines()
    assert Path("bad.previous.jsonl").read_text().splitlines() == ['{"cut', record, record]


def test_an_unwritable_rejects_file_has_a_fallback(folder, caplog):
    rejects = RejectsFile("link", Path("absent/bad.jsonl"))
    rejects.append([REJECTION])
    assert read_rejects("link.rejects.jsonl")[0]["payload"] == "payload"
    Path("link.rejects.jsonl").unlink()
    Path("link.rejects.jsonl").mkdir()
    rejects.append([REJECTION])
    assert '"payload": "payload"' in caplog.text


def test_the_rejects_file_cannot_be_an_output(broker):
    with pytest.raises(kf.UsageError, match="is also an output"):
        kf.Graph(build_logger(broker, rejects="out.csv"))
