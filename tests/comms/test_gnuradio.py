"""The ZeroMQ blocks against real gr-zeromq blocks, on loopback."""

import json
import socket
import struct
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

import kafflow as kf
from kafflow.net import gnuradio
from tests.conftest import lacking
from tests.helpers import COMMAND, read

LENGTH = 30_000
# For the system's Python. It sends sent.npy `out` over and over, and keeps what comes `back`.
FLOWGRAPH = """
import json, sys, time
import numpy as np, pmt
from gnuradio import blocks, gr, zeromq as z

def main(pattern, pass_tags, key="", channels=1, out=None, back=None):
    sink, source = {
        "push_pull": (z.push_sink, z.pull_source),
        "pub_sub": (z.pub_sink, z.sub_source),
        "req_rep": (z.rep_sink, z.req_source),
    }[pattern]
    values = [pmt.to_pmt(v) for v in (True, None, "text", 5, 2**40, 0.5, 1j, (1, "a"), {"k": 1})]
    values += [pmt.from_uint64(7), pmt.make_vector(2, pmt.PMT_F), pmt.cons(pmt.PMT_T, pmt.PMT_NIL)]
    values += [getattr(pmt, f"init_{k}vector")(3, [1, 2, 3]) for k in ("u8", "s16", "f32", "c64")]
    name = pmt.intern("name")
    tags = [gr.python_to_tag([999 * i, name, v, pmt.PMT_F]) for i, v in enumerate(values)]
    samples, top = np.load("sent.npy"), gr.top_block()
    size, kind = samples.itemsize, "c" if np.iscomplexobj(samples) else "f"
    options = {"pass_tags": pass_tags, **({"key": key} if key else {})}
    kept = getattr(blocks, f"vector_sink_{kind}")(channels)
    if out:
        looped = getattr(blocks, f"vector_source_{kind}")(samples.ravel(), True, channels, tags)
        paced = blocks.throttle(size * channels, 2e5)
        top.connect(looped, paced, sink(size, channels, out, **options))
    if back:
        top.connect(source(size, channels, back, **options), kept)
    top.start()
    while back and len(kept.data()) < samples.size:
        time.sleep(0.05)
    np.save("back.npy", kept.data())
    print("saved", flush=True)
    sys.stdin.read()

main(**json.loads(sys.argv[1]))
"""

pytestmark = pytest.mark.usefixtures("folder")


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture
def flowgraph(program):
    python = program("/usr/bin/python3")
    if subprocess.run([python, "-c", "import gnuradio"], capture_output=True).returncode:
        lacking("Debian's gnuradio is not installed")
    with ExitStack() as stack:

        def start(samples, **settings):
            np.save("sent.npy", samples)
            command = ["timeout", "60", python, "-c", FLOWGRAPH, json.dumps(settings)]
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process

        yield start


@pytest.mark.parametrize(
    ("pattern", "pass_tags", "key", "dtype", "channels"),
    [
        ("push_pull", False, "", "complex64", 1),
        ("push_pull", True, "", "float32", 3),
        ("pub_sub", False, "", "float32", 1),
        ("pub_sub", True, "radio", "complex64", 1),
        ("req_rep", False, "", "complex64", 2),
        ("req_rep", True, "", "complex64", 1),
    ],
)
def test_kafflow_sits_inside_a_flowgraph(flowgraph, pattern, pass_tags, key, dtype, channels):
    counts = np.arange(LENGTH * channels).reshape(LENGTH, channels)
    sent = (counts * (1 - 2j) if dtype == "complex64" else counts).astype(dtype)
    out, back = free_address(), free_address()
    wire = {"pattern": pattern, "pass_tags": pass_tags, "key": key}
    peer = flowgraph(sent, **wire, channels=channels, out=out, back=back)
    source = kf.blocks.GNURadioSource(
        address=out, dtype=dtype, width=channels, samples=LENGTH, idle_s=30, **wire
    )
    doubled = kf.blocks.Gain("source", factor=2)
    sink = kf.blocks.GNURadioSink("doubled", address=back, timeout_s=30, **wire)
    summary = kf.Graph({"source": source, "doubled": doubled, "sink": sink}).run()
    assert b"saved\n" in iter(peer.stdout.readline, b"")
    returned = np.load("back.npy").reshape(LENGTH, channels)
    # A publisher does not wait for its subscriber.
    first = round(returned[0, 0].real / 2 / channels) if pattern == "pub_sub" else 0
    assert np.array_equal(returned, 2 * np.roll(sent, -first, axis=0))
    assert any("tags came" in note for note in summary.notes) == pass_tags


@pytest.mark.parametrize(
    ("theirs", "ours", "message"),
    [
        (True, {}, "have a tag header; set `pass_tags`"),
        (False, {"pass_tags": True}, "has no tag header; set `pass_tags`"),
        (False, {"width": 10_007}, "not a whole number of items"),
    ],
)
def test_settings_that_differ_from_gnu_radios_are_named(flowgraph, theirs, ours, message):
    address = free_address()
    flowgraph(np.ones(LENGTH, np.complex64), pattern="push_pull", pass_tags=theirs, out=address)
    with pytest.raises(kf.DataError, match=message):
        read(kf.blocks.GNURadioSource(address=address, samples=LENGTH, idle_s=30, **ours))


def test_a_gap_in_the_offsets_is_counted_and_silence_ends_the_stream():
    with zmq.Context() as context, context.socket(zmq.PUSH) as sender:
        sender.connect(address := free_address())
        for offset in 0, 4, 20:
            sender.send(struct.pack("<HBQQ4h", 0x5FF0, 1, offset, 0, 1, 2, 3, -4))
        settings = {"listen": True, "pass_tags": True, "dtype": "int16", "idle_s": 1}
        samples, summary = read(kf.blocks.GNURadioSource(address=address, **settings))
    assert samples.tolist() == [1, 2, 3, -4] * 3
    assert summary.notes == ["source: 12 samples that GNU Radio sent did not arrive"]


def test_a_signal_is_the_normal_end_of_a_source_that_waits():
    source = {"type": "gnuradio_source", "address": (address := free_address())}
    blocks = {"x": source, "save": {"type": "iq_sink", "input": "x", "path": "-", "format": "cf32"}}
    Path("graph.yaml").write_text(json.dumps({"blocks": blocks}))
    sent = np.arange(10_000, dtype=np.complex64).tobytes()
    command = ["timeout", "--foreground", "-s", "KILL", "90", *COMMAND, "run", "graph.yaml"]
    with zmq.Context() as context, context.socket(zmq.PUSH) as sender:
        sender.bind(address)
        sender.sndtimeo, sender.linger = 90_000, 0
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            sender.send(sent)
            first = process.stdout.read(1)
            process.terminate()
            assert first + process.stdout.read() == sent
    assert process.returncode == 0


@pytest.mark.parametrize("pattern", ["push_pull", "pub_sub", "req_rep"])
@pytest.mark.parametrize("listen", [False, True])
def test_an_absent_peer_is_an_error_on_both_sides(pattern, listen):
    wire = {"address": free_address(), "pattern": pattern, "listen": listen}
    with pytest.raises(kf.KafflowError, match="0 samples came from"):
        read(kf.blocks.GNURadioSource(idle_s=0.1, **wire))
    source = kf.blocks.Signal("noise", samples=10)
    with pytest.raises(kf.KafflowError, match="nothing took its samples"):
        kf.Graph({"x": source, "y": kf.blocks.GNURadioSink("x", timeout_s=0.1, **wire)}).run()


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "[::]"])
def test_listening_beyond_loopback_must_be_asked_for(host):
    """The blocks are only made, so nothing listens."""
    address = f"tcp://{host}:5555"
    with pytest.raises(kf.UsageError, match="insecure: true"):
        kf.blocks.GNURadioSink("x", address=address)
    with pytest.raises(kf.UsageError, match="insecure: true"):
        kf.blocks.GNURadioSource(address=address, listen=True)
    assert kf.blocks.GNURadioSink("x", address=address, insecure=True).address == address
    assert kf.blocks.GNURadioSink("x", address=5555).address == "tcp://127.0.0.1:5555"


@given(
    tags=st.integers(0, 5),
    rest=st.binary(max_size=60).map(lambda data: bytes(b % 15 for b in data)),
)
def test_damaged_tags_are_refused_or_skipped_but_never_crash(tags, rest):
    try:
        items = gnuradio.unwrap(struct.pack("<HBQQ", 0x5FF0, 1, 0, tags) + rest)[2]
    except kf.DataError:
        items = None
    assert items == rest if tags == 0 else items is None or len(items) <= len(rest) - 11 * tags


def test_a_request_is_made_again_of_a_peer_that_has_restarted():
    address = free_address()

    def answer_at_the_second_start():
        for reply in None, np.ones(4, np.complex64):
            with zmq.Context() as context, context.socket(zmq.REP) as peer:
                peer.bind(address)
                if peer.poll(30_000) and peer.recv() and reply is not None:
                    peer.send(reply)

    source = kf.blocks.GNURadioSource(address=address, pattern="req_rep", samples=4, idle_s=20)
    graph = kf.Graph({"source": source, "y": kf.blocks.Outlet(input="source")})
    graph.compile()
    threading.Thread(target=answer_at_the_second_start, daemon=True).start()
    assert graph.finish().tolist() == [1] * 4
