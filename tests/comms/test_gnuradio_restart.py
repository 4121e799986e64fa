"""Real GNU Radio flowgraphs that restart while kafflow runs."""

import subprocess
import time

import numpy as np
import pytest

import kafflow as kf
from tests.comms.test_gnuradio import free_address
from tests.conftest import lacking

# For the system's Python. Each line of input replaces the flowgraph, or with "rerun" stops and
# starts the same one. The nth run sends the constant n.
FLOWGRAPHS = """
import sys
from gnuradio import analog, blocks, gr, zeromq

block_name, address, pass_tags = sys.argv[1], sys.argv[2], sys.argv[3] == "True"
top = None
for run_number, command in enumerate(sys.stdin, 1):
    if top:
        top.stop()
        top.wait()
    if command != "rerun\\n":
        if top:
            top.disconnect_all()
        top = block = None  # closes the socket
        top, block = gr.top_block(), getattr(zeromq, block_name)(4, 1, address, 100, pass_tags)
        constant = analog.sig_source_f(0, analog.GR_CONST_WAVE, 0, 0, 0)
        throttle = blocks.throttle(4, 1e5)
        if block_name.endswith("sink"):
            top.connect(constant, throttle, block)
        else:
            top.connect(block, blocks.null_sink(4))
    constant.set_offset(run_number)
    top.start()
    print("started", flush=True)
"""
SINKS = {"push_pull": "push_sink", "pub_sub": "pub_sink", "req_rep": "rep_sink"}
SOURCES = {"push_pull": "pull_source", "pub_sub": "sub_source", "req_rep": "req_source"}


@pytest.fixture
def start_gnuradio(program):
    """Returns a function that starts a process, which returns one that sends it a command."""
    python = program("/usr/bin/python3")
    if subprocess.run([python, "-c", "import gnuradio"], capture_output=True).returncode:
        lacking("Debian's gnuradio is not installed")
    processes = []

    def start(*arguments):
        command = [python, "-c", FLOWGRAPHS, *map(str, arguments)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = subprocess.Popen(command, text=True, **pipes)
        processes.append(process)

        def send_command(line):
            print(line, file=process.stdin, flush=True)
            assert "started\n" in iter(process.stdout.readline, "")

        send_command("new")
        return send_command

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def receive_across_restart(start_gnuradio, pattern, pass_tags, command):
    """The samples and the restart notes of a run that lasts until the second flowgraph sends."""
    address = free_address()
    send_command = start_gnuradio(SINKS[pattern], address, pass_tags)
    buffers = []

    def collect(samples):
        if not buffers:
            send_command(command)
        buffers.append(samples.copy())
        if samples.max() == 2:
            graph.stop()
        return samples

    source = kf.blocks.GNURadioSource(
        address=address, pattern=pattern, pass_tags=pass_tags, dtype="float32", idle_s=60
    )
    graph = kf.Graph({"source": source, "collect": kf.blocks.Python("source", function=collect)})
    notes = [note for note in graph.run().notes if "restarted" in note]
    assert "restarted" in graph.status()["source"].notes[0]
    return np.concatenate(buffers).ravel(), notes


@pytest.mark.parametrize("pattern", SINKS)
@pytest.mark.parametrize("pass_tags", [False, True])
def test_a_source_reports_a_new_flowgraph(start_gnuradio, pattern, pass_tags):
    samples, notes = receive_across_restart(start_gnuradio, pattern, pass_tags, "new")
    assert set(samples) == {1, 2}
    assert len(notes) == 1
    assert "restarted or reconnected once" in notes[0]


def test_offsets_locate_a_restart_that_keeps_the_connection(start_gnuradio):
    samples, notes = receive_across_restart(start_gnuradio, "push_pull", True, "rerun")
    assert len(notes) == 1
    assert notes[0].endswith(f"at sample {np.argmax(samples == 2):,}")


@pytest.mark.parametrize("pattern", SOURCES)
@pytest.mark.parametrize("pass_tags", [False, True])
def test_a_sink_reports_a_new_flowgraph(start_gnuradio, pattern, pass_tags):
    address = free_address()
    send_command = start_gnuradio(SOURCES[pattern], address, pass_tags)
    sink = kf.blocks.GNURadioSink("x", address=address, pattern=pattern, pass_tags=pass_tags)
    graph = kf.Graph({"x": kf.blocks.Inlet(), "sink": sink})
    graph.process(np.ones(1000))
    send_command("new")
    deadline = time.monotonic() + 60
    while not any("restarted" in note for note in graph.summary().notes):
        assert time.monotonic() < deadline
        graph.process(np.ones(1000))
        time.sleep(0.01)
    graph.finish()
    assert sum("restarted" in note for note in graph.summary().notes) == 1
