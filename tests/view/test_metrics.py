import math
import signal
import socket
import subprocess
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request

import numpy as np
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

import kafflow as kf
from kafflow.cli.main import main
from kafflow.view.metrics import metrics
from tests.helpers import COMMAND
from tests.monitors import fetch
from tests.net.peers import Raw, Running, until

ENDLESS = """blocks:
  x: {type: signal, waveform: constant, samples: 1000000000000}
  y: {type: meter, input: x}
"""


def scrape(url):
    with fetch(url) as response:
        families = text_string_to_metric_families(response.read().decode())
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_metrics_follow_a_link_and_keep_names_as_text(folder, capsys):
    name = 'a"} 1\nkafflow_forged{b="\\ é'
    blocks = {
        "link": {"type": "zmq_source", "listen": "ipc://link"},
        name: {"type": "meter", "input": "link"},
    }
    graph = kf.Graph(blocks)
    with metrics(graph, "caf\udce9.yaml", 0) as progress:
        url = capsys.readouterr().err.split()[-1]
        receiver = Running(graph, progress=progress)
        try:
            assert scrape(url)["kafflow_link_peers", "link"] == 0
            sender = Raw("ipc://link")
            sender.greet()
            sender.data(0, [3.0, -3.0])
            until(lambda: graph.status()["link"].figures["connected"] == 1)
            until(lambda: scrape(url)["kafflow_samples_total",] == 2)
            sender.socket.close()
            until(lambda: scrape(url)["kafflow_link_peers", "link"] == 0)
            found = scrape(url)
        finally:
            receiver.stop()
    assert found["kafflow_figure", name, "power_db"] == pytest.approx(10 * math.log10(9))
    assert found["kafflow_run_info", "caf\\udce9.yaml", kf.__version__] == 1
    assert not any("forged" in key[0] for key in found)


def test_a_run_serves_metrics_on_loopback_to_those_who_ask_for_loopback(folder):
    Path("graph.yaml").write_text(ENDLESS)
    command = [*COMMAND, "run", "--metrics", "0", "graph.yaml"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        try:
            url = next(line for line in run.stderr if "Metrics" in line).split()[-1]
            first = until(lambda: scrape(url)["kafflow_samples_total",])
            until(lambda: scrape(url)["kafflow_samples_total",] > first)
            assert scrape(url)["process_cpu_seconds_total",] > 0
            sockets = psutil.Process(run.pid).net_connections()
            assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
            with pytest.raises(HTTPError, match="403"):
                fetch(Request(url, headers={"Host": "rebound.example"}))
        finally:
            run.send_signal(signal.SIGINT)


@pytest.mark.parametrize(
    ("port", "status", "message"),
    [("70000", 2, "from 0 to 65535"), ("taken", 1, "in use"), ("0", 1, '".[metrics]"')],
)
def test_metrics_that_cannot_be_served_stop_the_run_before_it_writes(
    folder, capsys, monkeypatch, port, status, message
):
    np.save("in.npy", np.ones(3))
    Path("graph.yaml").write_text(
        "blocks: {x: {type: array_source, path: in.npy},"
        " y: {type: array_sink, input: x, path: out.npy}}"
    )
    if port == "0":
        monkeypatch.setitem(sys.modules, "prometheus_client", None)
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = str(other.getsockname()[1]) if port == "taken" else port
        assert main(["run", "graph.yaml", "--metrics", port]) == status
    assert message in capsys.readouterr().err
    assert not Path("out.npy").exists()
