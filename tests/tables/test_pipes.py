import os
import select
import signal
import subprocess
import threading
import time

import pytest

import kafflow as kf
from tests.helpers import COMMAND
from tests.tables.helpers import copied, copying, piped, read, saved

GRAPH = """
blocks:
  log: {type: table_source, path: "-", options: [key]}
  save: {type: table_sink, path: "-", carry: log.carried, columns: {"*": log}}
"""


def next_line(process):
    assert select.select([process.stdout], [], [], 120)[0], "no row came out"
    return process.stdout.readline()


@pytest.mark.parametrize(
    ("top", "row"),
    [("t,k,v\r\n", "{0},n,{0}.5\r\n"), ("", '{{"t": {0}, "k": "n", "v": {0}.5}}\n')],
)
def test_a_live_pipe_gets_a_row_out_for_each_row_in_and_stops_on_a_signal(top, row):
    command = [*COMMAND, "run", saved(GRAPH, "g.yaml"), "--key", "k"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        try:
            process.stdin.write(top.encode())
            for index in range(3):
                process.stdin.write(row.format(index).encode())
                assert index or next_line(process) == b"t,k,v\n"
                assert next_line(process) == b"%d,n,%d.5\n" % (index, index)
            process.send_signal(signal.SIGTERM)
            process.wait(30)
            assert b"3 samples" in process.stderr.read()
        finally:
            process.kill()


def test_a_named_pipe_may_be_cut_anywhere():
    text = 'Hut 7\r\ntime;note;v\r\ns;;°C\r\n1;"a\r\nb";1,5\r\n2;€;\r\n3;"""";-2\r\n4;z;4'
    expected = copied(saved(text), carry="all", key="note")
    os.mkfifo("pipe")

    def trickle():
        with open("pipe", "wb", buffering=0) as pipe:
            for byte in text.encode():
                pipe.write(bytes([byte]))
                time.sleep(0.003)

    (writer := threading.Thread(target=trickle, daemon=True)).start()
    assert copied("pipe", carry="all", key="note") == expected
    writer.join()


def test_laying_a_graph_out_again_does_not_lose_the_top_of_a_pipe():
    blocks = {
        "log": {"type": "csv_source", "path": piped("u\n1\n2\n"), "columns": ["u"]},
        "y": kf.blocks.Outlet(input="log"),
    }
    graph = kf.Graph(blocks)
    graph.reset()
    assert graph.finish().tolist() == [1, 2]


def test_a_stopped_graph_goes_on_writing_to_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, b"v\n1\n")
    collecting, out = os.pipe()
    graph = copying(f"/dev/fd/{reading}", f"/dev/fd/{out}")
    graph.run(lambda *_: select.select([collecting], [], [], 0)[0] and graph.stop())
    os.write(writing, b"2\n")
    os.close(writing)
    assert graph.run().complete
    assert os.read(collecting, 100) == b"v\n1.0\n2.0\n"


def test_a_key_that_first_occurs_late_in_a_pipe_gets_a_note():
    path = piped('{"a": 1}\n' * 2100 + '{"a": 2, "b": 3}\n')
    assert "the key 'b' was not in the first rows" in read(path).notes


def test_a_pipe_that_runs_newest_first_is_read_as_it_comes():
    found = read(piped("t,v\n3,1\n2,1\n1,1\n"))
    assert (found.time.tolist(), "newest first" in found.notes) == ([3, 2, 1], True)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "it is empty"),
        ("u,y\n", {}, "no rows of data"),
        ("u,y\n1,2\n1,2,,3\n", {}, "more than 2 cells"),
        ("u,y\n1,2\n3,oops\n", {"columns": "y"}, "column 'y' holds oops"),
        ('{"u": 1}\n{"u": \n', {}, "is not a JSON object"),
        ("PAR1", {"format": "parquet"}, "cannot be read from a pipe"),
    ],
)
def test_what_a_pipe_cannot_give_is_named(text, options, message):
    with pytest.raises(kf.KafflowError, match=message):
        read(piped(text), **options)


def test_a_pipe_keeps_the_same_empty_rows_as_a_file():
    text = "u,y\n1,2\n,\n\n , \n3,4\n,\n"
    expected = copied(saved(text))
    assert expected.split() == ["u,y", "1.0,2.0", "NaN,", "NaN,", "3.0,4.0"]
    assert copied(piped(text)) == expected
