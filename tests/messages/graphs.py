"""Graphs and checks that the tests of message sources share."""

import json
from pathlib import Path

from tests.net.peers import until as wait_until


def build_logger(broker, path="out.csv", **settings):
    return {
        "link": {"type": "mqtt_source", "broker": broker.address, "topic": "in/#", **settings},
        "save": {"type": "table_sink", "path": path, "columns": {"k": "link.key", "x": "link"}},
    }


def start_connected(running, blocks, **options):
    run = running(blocks, **options)
    wait_until(lambda: run.figure("connections") or (not run.thread.is_alive() and run.result()))
    return run


def read_values(path="out.csv"):
    text = Path(path).read_text() if Path(path).exists() else ""
    return [float(line.split(",")[1]) for line in text.split("\n")[1:-1]]


def stop_after_value(run, value, path="out.csv"):
    wait_until(lambda: value in read_values(path) or not run.thread.is_alive())
    return run.stop()


def read_rejects(path="out.rejects.jsonl"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]
