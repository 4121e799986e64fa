import json
import signal
import socket
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import kafflow as kf
from kafflow.blocks.parts.broker import properties
from kafflow.blocks.parts.publication import _Numbered
from kafflow.errors import LinkError
from tests.messages.broker import by_row
from tests.net.peers import PATIENCE, lines, until


def logging(broker, **settings):
    return {
        "link": {"type": "mqtt_source", "broker": broker.address, "topic": "in/#", **settings},
        "save": {
            "type": "table_sink",
            "path": "out.csv",
            "columns": {"k": "link.key", "x": "link"},
        },
    }


def publishing(broker, rows, **settings):
    np.save("in.npy", np.arange(rows, dtype=float))
    sink = {"type": "mqtt_sink", "broker": broker.address, "topic": "out", "columns": {"x": "x"}}
    return {"x": {"type": "array_source", "path": "in.npy"}, "link": sink | settings}


def relaying(broker):
    return {
        "in": logging(broker)["link"],
        "late": {"type": "delay", "input": "in", "samples": 1},
        "link": publishing(broker, 0, columns={"x": "in", "before": "late"})["link"],
    }


def numbers(start, stop):
    return [("in/a", number) for number in range(start, stop)]


def values():
    return [float(line.split(",")[1]) for line in Path("out.csv").read_text().split()[1:]]


def test_topics_are_keys_and_bad_messages_are_counted(broker, running):
    broker.start().publish([("in/kept", "1")], retain=True)
    run = running(logging(broker))
    until(lambda: run.figure("connections"))
    broker.publish([("in/a", "ERR"), ("in/a", b"1" * 100_000), ("in/b", '{"value": 2}'), ("x", 9)])
    broker.publish([("in/c", "3")], qos=0)
    until(lambda: lines("out.csv") == 4)
    summary = run.stop()
    assert Path("out.csv").read_text().split() == ["k,x", "in/kept,1.0", "in/b,2.0", "in/c,3.0"]
    assert summary.complete
    assert summary.figures["link"]["refused"] == 2
    assert "1 messages came at QoS 0" in str(summary.notes)


def test_the_source_loses_nothing_when_the_broker_restarts(broker, running):
    run = running(logging(broker.start()))
    until(lambda: run.figure("connections"))
    broker.publish(numbers(0, 1500))
    broker.stop()
    broker.start().publish(numbers(1500, 3000))
    until(lambda: lines("out.csv") > 3000)
    assert run.stop().figures["link"]["connections"] == 2
    assert values() == list(range(3000))


def test_a_broker_that_forgets_the_session_is_reported(broker, running):
    run = running(logging(broker.start()))
    until(lambda: run.figure("connections"))
    broker.kill()
    broker.start()
    until(lambda: run.figure("connections") == 2)
    broker.publish(numbers(0, 1))
    until(lambda: lines("out.csv") == 2)
    assert "lost its session" in str(run.stop().notes)


def test_a_killed_source_neither_loses_nor_doubles_a_row(broker, spawn):
    """With no --state: a graph that writes a file keeps its state beside that."""
    Path("graph.yaml").write_text(json.dumps({"blocks": logging(broker.start())}))
    process = spawn("run", "graph.yaml")
    until(lambda: list(Path().glob(".out.csv.state/checkpoint*")))
    process.kill()
    broker.publish(numbers(0, 9000))
    for rows in 1, 3000, 6000:
        process = spawn("run", "graph.yaml")
        until(lambda rows=rows: lines("out.csv") > rows)
        process.kill()
        process.wait()
    broker.publish(numbers(9000, 9001))
    process = spawn("run", "graph.yaml")
    until(lambda: Path("out.csv").read_text().endswith(",9000.0\n"))
    process.send_signal(signal.SIGTERM)
    assert process.wait(PATIENCE) == 0
    assert values() == list(range(9001))


def test_what_was_journalled_but_not_acknowledged_is_not_doubled(broker, running):
    graph = kf.Graph(logging(broker.start()))
    graph["link"].acknowledge = lambda: None
    run = running(graph)
    until(lambda: run.figure("connections"))
    broker.publish([("in/a", 7)] * 10)
    until(lambda: lines("out.csv") == 11)
    run.stop()
    broker.publish([("in/a", 7), ("in/a", 8)])
    run = running(logging(broker))
    until(lambda: "8.0" in Path("out.csv").read_text())
    assert run.stop().figures["link"]["repeats"] == 10
    assert values() == [7] * 11 + [8]


def test_with_no_state_nothing_is_acknowledged_before_it_is_out(broker, running):
    heard, blocks = broker.start().subscribe("out"), relaying(broker)
    blocks["in"]["client_id"] = "relay"

    def fail(rows):
        raise OSError("the disk is full")

    run = running(blocks | {"late": {"type": "python", "input": "in", "function": fail}})
    until(lambda: run.figure("connections"))
    broker.publish(numbers(0, 5))
    with pytest.raises(kf.KafflowError, match="disk is full"):
        run.result()
    run = running(blocks)
    until(lambda: len(heard) == 5)
    run.stop()
    run = running(blocks)
    broker.publish(numbers(5, 6))
    until(lambda: len(heard) >= 6)
    assert [json.loads(message.payload)["x"] for message in heard] == list(range(6))


def test_the_sink_delivers_every_row_through_a_restart(broker, running):
    heard = broker.start().subscribe("out")
    run = running(publishing(broker, 3000))
    until(lambda: heard)
    broker.stop()
    broker.start()
    assert run.result().figures["link"]["rows"] == 3000
    until(lambda: len(by_row(heard)) == 3000)
    assert list(by_row(heard).items()) == [(row, {"x": row}) for row in range(3000)]


def test_a_sink_that_cannot_deliver_fails_and_a_rerun_carries_on(broker, running):
    heard = broker.start().subscribe("out")

    def stop_broker(rows):
        broker.stop()
        return rows

    blocks = publishing(broker, 1000, timeout_s=0.2, columns={"x": "y"})
    blocks["y"] = {"type": "python", "input": "x", "function": stop_broker}
    with pytest.raises(LinkError, match="not delivered; a rerun will send them"):
        kf.Graph(blocks).run(state="state")
    blocks["link"]["timeout_s"] = PATIENCE
    broker.stop = lambda: None
    run = running(blocks, state="state")
    broker.start()
    assert run.result().complete
    until(lambda: len(by_row(heard)) == 1000)


def test_a_relay_that_is_stopped_and_rerun_equals_one_that_never_was(broker, running):
    heard = broker.start().subscribe("out")
    for start in 0, 50:
        run = running(relaying(broker), state="state")
        until(lambda run=run: run.graph["in"].report().figures["connections"])
        broker.publish(numbers(start, start + 50))
        until(lambda start=start: len(heard) >= start + 50)
        assert run.stop().complete
    assert len(heard) == 100
    assert by_row(heard) == {row: {"x": row, "before": max(row - 1, 0)} for row in range(100)}


def test_a_source_spools_while_the_sinks_broker_is_away(broker, far_broker, running):
    heard, blocks = far_broker.start().subscribe("out"), relaying(broker.start())
    blocks["link"] |= {"broker": far_broker.address, "timeout_s": PATIENCE, "carry": "in.carried"}
    run = running(blocks, buffer=8, state="state")
    until(lambda: run.figure("connections"))
    far_broker.stop()
    # Wide rows soon fill the graph, so most of these can wait only on the disk.
    broker.publish(numbers(0, 3000))
    until(lambda: run.graph["in"].report().figures["rows"] == 3000)
    assert "wait in the state" in str(run.stop().notes)
    run = running(blocks, state="state")
    far_broker.start()
    until(lambda: len(heard) >= 3000)
    assert [row["x"] for row in by_row(heard).values()] == list(range(3000))


def test_a_key_in_a_topic_stays_text(broker):
    heard = broker.start().subscribe("out/#")
    Path("in.csv").write_text("id,x\na/b,1\n#+,2\n$é\x01,3\n")
    log = {"type": "table_source", "path": "in.csv", "key": "id"}
    sink = publishing(broker, 0, topic="out/{key}", key="x.key", payload="csv")["link"]
    kf.Graph({"x": log, "link": sink}).run()
    until(lambda: len(heard) == 3)
    assert [(message.topic, message.payload) for message in heard] == [
        ("out/a/b", b"1.0"),
        ("out/%23%2B", b"2.0"),
        ("out/%24é%01", b"3.0"),
    ]


def test_a_cell_with_a_line_break_stays_in_its_message(broker):
    heard = broker.start().subscribe("out")
    Path("in.csv").write_text('x,note\n1,a\n2,"b\nc"\n3,d\n')
    log = {"type": "table_source", "path": "in.csv", "carry": "all"}
    sink = publishing(broker, 0, topic="out", carry="x.carried", columns={}, payload="csv")["link"]
    kf.Graph({"x": log, "link": sink}).run()
    until(lambda: len(heard) == 3)
    assert [message.payload for message in heard] == [b"1,a", b'2,"b\nc"', b"3,d"]


@pytest.mark.parametrize("row", [0, 12345, 2**63])
def test_a_rows_number_is_packed_as_paho_packs_it(row):
    assert _Numbered(row).pack() == properties("PUBLISH", UserProperty=("row", str(row))).pack()


def test_a_password_lets_it_in_and_is_kept_nowhere(broker, folder, program, monkeypatch):
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", "users", "me", "sesame"], check=True)
    Path("rules").write_text("user me\ntopic out\n")
    broker.start(f"password_file {folder}/users", f"acl_file {folder}/rules")
    monkeypatch.setenv("KAFFLOW_MQTT_PASSWORD", "wrong")
    with pytest.raises(LinkError, match="refuses the connection: not authorized"):
        kf.Graph(publishing(broker, 3, username="me")).run()
    Path("secret").write_text("sesame\n")
    login = {"username": "me", "password_file": "secret"}
    with pytest.raises(LinkError, match="refuses a message to 'other': not authorized"):
        kf.Graph(publishing(broker, 3, topic="other", **login)).run()
    summary = kf.Graph(publishing(broker, 3, **login)).run(state="state")
    assert summary.figures["link"]["rows"] == 3
    kept = [str(summary).encode(), *(path.read_bytes() for path in Path("state").iterdir())]
    assert not any(b"sesame" in each.replace(b"\0", b"") for each in kept)


def test_tls_checks_the_brokers_certificate(broker, folder, program):
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key -out certificate -subj /CN=test"
    command = [program("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, check=True, capture_output=True)
    broker.start("allow_anonymous true", f"certfile {folder}/certificate", f"keyfile {folder}/key")
    blocks = publishing(broker, 3)
    blocks["link"]["broker"] = f"mqtts://{broker.address}"
    with pytest.raises(LinkError, match="certificate verify failed"):
        kf.Graph(blocks).run()
    blocks["link"]["ca_file"] = "certificate"
    assert kf.Graph(blocks).run().figures["link"]["rows"] == 3


def test_a_broker_that_is_not_there_is_an_error_and_nothing_is_written(broker):
    with pytest.raises(LinkError, match="cannot be reached: Connection refused"):
        kf.Graph(logging(broker)).run()
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"broker": "mqtt://me:sesame@localhost"}, "must not hold a user or a password"),
        ({"broker": "http://localhost"}, "must be HOST"),
        ({"broker": "far.invalid", "username": "me"}, "would travel in the clear"),
        ({"ca_file": "file"}, "mqtts://"),
        ({"topic": "out/#"}, "cannot have the wildcards"),
        ({"topic": "out/{key}"}, "both key and"),
    ],
)
def test_mistakes_are_found_before_anything_is_opened(broker, monkeypatch, settings, message):
    monkeypatch.setenv("KAFFLOW_MQTT_PASSWORD", "sesame")
    blocks = publishing(broker, 1)
    blocks["link"] |= settings
    with pytest.raises(kf.UsageError, match=message) as caught:
        kf.Graph(blocks)
    assert "sesame" not in str(caught.value)


def test_a_packet_that_cannot_be_decoded_ends_the_run(running):
    with socket.create_server(("127.0.0.1", 0)) as server:
        run = running(logging(SimpleNamespace(address=f"127.0.0.1:{server.getsockname()[1]}")))
        with server.accept()[0] as connection:
            connection.recv(1024)
            connection.sendall(b"\x20\x03\x00\x00\x00")
            connection.sendall(b"\x30\x05\x00\x01\xff\x001")  # Its topic is not UTF-8.
            with pytest.raises(LinkError, match="not MQTT 5"):
                run.result()
