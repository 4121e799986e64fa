"""Each MQTT message gives its rows exactly once, and a loss is reported."""

import itertools
import json
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from paho.mqtt.client import topic_matches_sub

import kafflow as kf
from kafflow import storage
from kafflow.blocks.parts.broker import properties
from kafflow.blocks.parts.publication import _Numbered
from kafflow.blocks.parts.topic_filters import TopicFilters
from kafflow.errors import LinkError
from tests.messages.graphs import (
    build_logger,
    read_rejects,
    read_values,
    start_connected,
    stop_after_value,
)
from tests.net.peers import PATIENCE as TIMEOUT_S
from tests.net.peers import until as wait_until

RELEASED_LOGGER = Path(__file__).parent / "released" / "logger"


def build_publisher(broker, values, **settings):
    np.save("in.npy", np.array(values, float))
    sink = {"type": "mqtt_sink", "broker": broker.address, "topic": "in/a"}
    return {
        "x": {"type": "array_source", "path": "in.npy"},
        "link": sink | {"columns": {"value": "x"}} | settings,
    }


def publish_with_properties(broker, value, **user_properties):
    command = f"mosquitto_pub -V 5 -h 127.0.0.1 -p {broker.port} -q 1 -t in/a -m {value}".split()
    for name, text in user_properties.items():
        command += ["-D", "publish", "user-property", name, str(text)]
    subprocess.run(command, check=True)


def test_a_packet_id_is_a_repeat_only_until_its_puback_is_confirmed(scripted_broker, running):
    broker, run = scripted_broker, running(build_logger(scripted_broker))
    broker.accept_subscriber()
    broker.deliver_message(b"7", packet_id=1)
    broker.accept_subscriber(session_present=True)
    broker.deliver_message(b"7", packet_id=1, dup=True)
    broker.deliver_message(b"8", packet_id=2)
    broker.answer_ping()
    # Its PUBACK shows that the client has read the PINGRESP.
    broker.deliver_message(b"9", packet_id=3)
    broker.accept_subscriber(session_present=True)
    broker.deliver_message(b"7", packet_id=1, dup=True)
    broker.deliver_message(b"10", packet_id=2)
    assert stop_after_value(run, 10).figures["link"]["repeats"] == 1
    assert read_values() == [7, 8, 9, 7, 10]


def test_a_new_session_forgets_the_packet_ids_across_a_restart(scripted_broker, running):
    broker, run = scripted_broker, running(build_logger(scripted_broker))
    broker.accept_subscriber()
    broker.deliver_message(b"7", packet_id=1)
    broker.accept_subscriber(session_present=False)
    wait_until(lambda: run.figure("connections") == 2)
    run.stop()
    run = running(build_logger(broker))
    broker.accept_subscriber(session_present=True)
    broker.deliver_message(b"7", packet_id=1, dup=True)
    broker.deliver_message(b"8", packet_id=2)
    stop_after_value(run, 8)
    assert read_values() == [7, 7, 8]


@pytest.mark.parametrize(
    "filters", [["in/+/t", "in/attic/#"], ["#", "in/#", "in/#", "$share/group/in/attic/t"]]
)
def test_overlapping_filters_give_each_message_once(broker, running, filters):
    broker.start().publish([("in/attic/t", 1)], retain=True)
    blocks = build_logger(broker, topic=filters)
    run = start_connected(running, blocks)
    broker.publish([("in/attic/t", 1), ("in/attic/t", 1), ("in/b/t", 2), ("in/attic/t", 3)])
    stop_after_value(run, 3)
    broker.publish([("in/attic/t", 3), ("in/attic/h", 4), ("in/attic/h", 4), ("in/b/t", 5)])
    stop_after_value(running(blocks), 5)
    assert read_values() == [1, 1, 1, 2, 3, 3, 4, 4, 5]


def test_the_overlap_of_filters_agrees_with_a_search_of_all_topics():
    def join_levels(levels, max_length):
        products = (itertools.product(levels, repeat=n) for n in range(1, max_length + 1))
        return ["/".join(each) for product in products for each in product]

    topics = join_levels(["a", "b", "$s"], 3)
    filters = [each for each in join_levels(["a", "$s", "+", "#"], 3) if "#/" not in each]
    matches = {each: {t for t in topics if topic_matches_sub(each, t)} for each in filters}
    for pair in itertools.combinations(filters, 2):
        assert bool(TopicFilters(pair).overlap) == bool(matches[pair[0]] & matches[pair[1]]), pair


def test_overlapping_filters_need_subscription_identifiers(scripted_broker, running):
    run = running(build_logger(scripted_broker, topic=["a/+", "+/b"]))
    scripted_broker.accept_connection(properties=b"\x29\x00")
    with pytest.raises(LinkError, match=r"overlapping filters 'a/\+' and '\+/b'"):
        run.result()


def test_a_queue_subscription_takes_topics_without_the_prefix(scripted_broker, running):
    run = running(build_logger(scripted_broker, topic="$queue/in/+", client_id="queue"))
    scripted_broker.accept_subscriber()
    scripted_broker.deliver_message(b"1", packet_id=1)
    assert stop_after_value(run, 1).figures["link"]["refused"] == 0


def test_a_retained_message_is_not_read_again_in_a_new_session(broker, running):
    broker.start().publish([("in/a", 1), ("in/b", 2)], retain=True)
    run = start_connected(running, build_logger(broker))
    broker.publish([("in/b", 3)], retain=True)
    assert stop_after_value(run, 3).figures["link"]["retained"] == 2
    broker.kill()
    broker.start().publish([("in/a", 1), ("in/b", 3), ("in/c", 4)], retain=True)
    run = start_connected(running, build_logger(broker))
    broker.publish([("in/a", 1), ("in/a", 5)], retain=True)
    stop_after_value(run, 5)
    assert sorted(read_values()) == [1, 1, 2, 3, 4, 5]


def test_retained_messages_can_be_skipped(broker, running):
    broker.start().publish([("in/a", 1)], retain=True)
    run = start_connected(running, build_logger(broker, retained=False))
    broker.publish([("in/a", 2)], retain=True)
    stop_after_value(run, 2)
    assert read_values() == [2]


def test_the_limits_of_a_broker_are_reported(broker, running):
    broker.start("allow_anonymous true", "max_qos 0")
    notes = start_connected(running, build_logger(broker)).stop().notes
    assert "granted QoS 0, not QoS 1, for 'in/#'" in str(notes)
    with pytest.raises(LinkError, match="accepts only QoS 0"):
        kf.Graph(build_publisher(broker, [1])).run()
    broker.kill()
    broker.start("allow_anonymous true", "retain_available false")
    with pytest.raises(LinkError, match="does not support retained messages"):
        kf.Graph(build_publisher(broker, [1], retain=True)).run()


def test_a_shortened_session_expiry_is_reported(scripted_broker, running):
    run = running(build_logger(scripted_broker))
    scripted_broker.accept_subscriber(properties=b"\x11" + (7200).to_bytes(4))
    wait_until(lambda: run.figure("connections"))
    assert "keeps the session for 7,200 s, not 604,800 s" in str(run.stop().notes)


def test_rows_that_the_broker_drops_are_counted_across_restarts(broker, running, spawn):
    broker.start("allow_anonymous true", "max_queued_messages 10")
    start_connected(running, build_logger(broker)).stop()
    blocks = build_publisher(broker, []) | {"x": {"type": "table_source", "path": "-"}}
    Path("publisher.yaml").write_text(json.dumps({"blocks": blocks}))

    def publish_rows(values):
        process = spawn("run", "publisher.yaml", "--state", "state", stdin=subprocess.PIPE)
        process.communicate("\n".join(["x", *map(str, values), ""]).encode(), TIMEOUT_S)
        assert process.returncode == 0, process.log.read_text()

    publish_rows(range(30))
    stop_after_value(running(build_logger(broker)), 9)
    publish_rows([30])
    summary = stop_after_value(running(build_logger(broker)), 30)
    assert read_values() == [*range(10), 30]
    assert summary.figures["link"]["missing_rows"] == 20
    assert "20 rows are missing" in str(summary.notes)


def test_other_topics_and_other_publishers_are_no_gaps(broker, running):
    run = start_connected(running, build_logger(broker.start(), topic="in/a"))
    Path("in.csv").write_text("id,x\na,1\nb,2\nb,3\na,4\n")
    blocks = build_publisher(broker, [], topic="in/{key}", key="x.key")
    blocks["x"] = {"type": "table_source", "path": "in.csv", "key": "id"}
    for _ in range(2):
        kf.Graph(blocks).run()
    broker.publish([("in/a", 5)])
    assert "missing_rows" not in stop_after_value(run, 5).figures["link"]
    assert read_values() == [1, 4, 1, 4, 5]


def test_a_row_that_a_sink_sends_again_is_taken_once(broker, running):
    run = start_connected(running, build_logger(broker.start()))
    for value, number in (1, 0), (1, 1), (1, 0), (1, 1), (2, 1), (3, 2):
        publish_with_properties(broker, value, seq=f"stream:{number}")
    assert stop_after_value(run, 3).figures["link"]["repeats"] == 2
    assert read_values() == [1, 1, 2, 3]


def test_a_gap_is_found_from_the_row_property_alone(broker, running):
    run = start_connected(running, build_logger(broker.start()))
    for value, row in enumerate([5, 6, 10, 0, "x", 1]):
        publish_with_properties(broker, value, row=row)
    assert stop_after_value(run, 5).figures["link"]["missing_rows"] == 3


def test_the_sequence_is_packed_as_paho_packs_it():
    sequence = f"{'f' * 12}:{2**63}"
    expected = properties("PUBLISH", UserProperty=[("row", str(2**63)), ("seq", sequence)])
    assert _Numbered(2**63, sequence).pack() == expected.pack()


def test_a_burst_beyond_the_default_queue_of_mosquitto_is_not_lost(broker, running):
    broker.start("allow_anonymous true", "max_queued_messages 1000")
    run = start_connected(running, build_logger(broker))
    with run.graph["link"]._subscriber.lock:  # No PUBACK is sent meanwhile.
        broker.publish([("in/a", value) for value in range(2500)])
    stop_after_value(run, 2499)
    assert read_values() == list(range(2500))


def test_blocks_with_one_client_id_do_not_disconnect_each_other(broker, running):
    received = broker.start().subscribe("out")
    blocks = build_logger(broker, client_id="attic")
    other = build_logger(broker, client_id="attic", topic="other")["link"]
    sink = build_publisher(broker, [], client_id="attic", topic="out", columns={"x": "link"})[
        "link"
    ]
    blocks |= {"a_sink": sink, "other": other}
    blocks["save_other"] = {"type": "array_sink", "input": "other", "path": "other.npy"}
    run = start_connected(running, blocks)
    broker.publish([("in/a", value) for value in range(5)])
    wait_until(lambda: len(received) == 5)
    figures = run.stop().figures
    assert [figures[name]["connections"] for name in ("link", "other", "a_sink")] == [1, 1, 1]
    log = Path("mosquitto.log").read_text()
    assert all(f" as {name} (" in log for name in ("attic", "attic-other", "attic-a_sink"))


def test_a_second_run_cannot_take_over_a_session(broker, running):
    run = start_connected(running, build_logger(broker.start(), client_id="attic"))
    with pytest.raises(LinkError, match="another run on this machine uses the client id 'attic'"):
        kf.Graph(build_logger(broker, "second.csv", client_id="attic")).run()
    kf.Graph(build_publisher(broker, [1, 2], client_id="attic")).run()
    assert stop_after_value(run, 2).figures["link"]["connections"] == 1


def test_a_client_id_that_another_machine_uses_is_an_error(broker, running, monkeypatch):
    first = start_connected(running, build_logger(broker.start(), client_id="attic"))
    # Another machine does not see the lock.
    monkeypatch.setenv("KAFFLOW_RUNTIME_DIR", "second-machine")
    second = running(build_logger(broker, "second.csv", client_id="attic"))
    wait_until(lambda: not (first.thread.is_alive() and second.thread.is_alive()))
    with pytest.raises(LinkError, match="another client uses the client id 'attic'"):
        (second if first.thread.is_alive() else first).result()


def test_a_state_of_format_version_1_resumes_its_session(scripted_broker, spawn):
    """The logger was killed after the values 1 to 5. Only its journal has the last two."""
    shutil.copytree(RELEASED_LOGGER, ".", dirs_exist_ok=True)
    _, arrays = storage.load(max(Path("state").glob("checkpoint-*")), "graph state")
    broker = scripted_broker
    process = spawn("run", "graph.yaml", "--broker", broker.address, "--state", "state")
    broker.accept_subscriber(session_present=True)
    assert broker.connect_packet.endswith(arrays["pump0/client_id"].tobytes())
    for value in 2, 3, 4, 5, 6:
        broker.deliver_message(b"%d" % value, packet_id=value, dup=True)
    wait_until(lambda: 6 in read_values())
    process.send_signal(signal.SIGTERM)
    assert process.wait(TIMEOUT_S) == 0
    assert read_values() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("common_name", "extension", "host", "is_valid"),
    [
        ("localhost", "", "localhost", True),
        ("127.0.0.1", "", "127.0.0.1", True),
        ("broker", "subjectAltName=IP:127.0.0.1", "127.0.0.1", True),
        ("broker", "", "127.0.0.1", False),
        ("broker", "", "localhost", False),
        ("broker", "subjectAltName=IP:127.0.0.2", "127.0.0.1", False),
        ("127.0.0.1", "subjectAltName=DNS:broker", "127.0.0.1", False),
    ],
)
def test_tls_accepts_the_certificates_that_mosquitto_pub_accepts(
    broker, folder, program, common_name, extension, host, is_valid
):
    Path("extensions").write_text(extension)
    new_key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for arguments in (
        f"req -x509 {new_key} -keyout ca.key -out ca.crt -subj /CN=authority",
        f"req {new_key} -keyout server.key -out server.csr -subj /CN={common_name}",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -out server.crt -extfile extensions",
    ):
        subprocess.run([program("openssl"), *arguments.split()], check=True, capture_output=True)
    files = f"certfile {folder}/server.crt", f"keyfile {folder}/server.key"
    broker.start("allow_anonymous true", *files)
    command = f"mosquitto_pub -h {host} -p {broker.port} --cafile ca.crt -q 1 -t a -m 1"
    assert (subprocess.run(command.split(), capture_output=True).returncode == 0) == is_valid
    blocks = build_publisher(broker, [1], ca_file="ca.crt")
    blocks["link"]["broker"] = f"mqtts://{host}:{broker.port}"
    if is_valid:
        assert kf.Graph(blocks).run().figures["link"]["rows"] == 1
    else:
        with pytest.raises(LinkError, match="certificate verify failed"):
            kf.Graph(blocks).run()


def test_a_stop_leaves_every_acknowledged_row_in_the_output(broker, running):
    graph = kf.Graph(build_logger(broker.start()))
    run = start_connected(running, graph, progress=lambda rows, _: rows and graph.stop())
    broker.publish([("in/a", "1\n" * 30_000)])
    assert run.result().figures["link"]["rows"] == 30_000
    assert len(read_values()) == 30_000


def test_a_logger_follows_its_table_and_its_rejects_after_they_are_moved(broker, running):
    run = start_connected(running, build_logger(broker.start()))
    broker.publish([("in/a", "first"), ("in/a", 1)])
    wait_until(lambda: read_values() == [1])
    Path("out.csv").rename("old.csv")
    Path("out.rejects.jsonl").rename("old.jsonl")
    broker.publish([("in/a", "second"), ("in/a", 2)])
    stop_after_value(run, 2)
    assert (read_values("old.csv"), read_values()) == ([1], [2])
    assert [each["payload"] for each in read_rejects()] == ["second"]
