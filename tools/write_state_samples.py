"""Write sample state of the shipped graphs, with the kafflow that this Python imports.

    python tools/write_state_samples.py tests/released/VERSION

Run it once for each released format version, with that release installed. Existing samples are
never replaced. Each archive holds synthetic inputs, the outputs and the state directory of an
interrupted run, `manifest.json`, and in `expected/` the outputs that the release wrote after it
resumed. A graph that was stopped, and not killed, also has its `Graph.save` file.
"""

import argparse
import contextlib
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

import kafflow as kf

ROW_COUNT = 1200
MAX_EXPECTED_FRAMES = 12_000
TIMEOUT_S = 300
HUB_ADDRESS = "ipc://hub.sock"

TABLE = {"input": "log.csv", "out": "out.csv"}
CAPTURES = {"input": "sent.npy", "target": "measured.npy", "out": "out.npy"}
SYMBOLS = {"training": "symbols.npy", "training_symbols": 500, "samples_per_symbol": 2}
# Each graph's parameters, and the number of samples after which it is stopped.
STOPPED_RUNS: dict[str, tuple[dict[str, Any], int]] = {
    "amplifier": (CAPTURES | {"warm_up_samples": 1000}, 2000),
    "demo": ({"folder": "."}, 200),
    "detect": (TABLE | {"column": "y"}, 250),
    "echo": ({"far": "far.wav", "mic": "mic.wav", "out": "out.wav"}, 8000),
    "equalize": (SYMBOLS | {"received": "capture.npy", "out": "out.npy"}, 4000),
    "fill-gaps": (TABLE, 500),
    "forecast": (TABLE | {"column": "y"}, 250),
    "identify": (TABLE | {"inputs": "u", "target": "y"}, 500),
    "self-interference": (CAPTURES | {"warm_up_samples": 1000}, 2000),
    "simulate-link": ({"out": "out.npy", "sent": "out-symbols.npy", "symbols": 1000}, 500),
    "track": (TABLE | {"width": 2}, 500),
}


# A later release may change the defaults of these filters.
DEFAULT_FILTERS = (
    "constrained_kapsm",
    "fbklms",
    "fbqklms",
    "kapa",
    "kapsm",
    "krls",
    "norma",
    "swgkapa",
)
UNIX_START_TIME = 1_767_225_600


def write_inputs(parameters: dict[str, Any]) -> None:
    """Write the synthetic input files that `parameters` name."""
    rng = np.random.default_rng(0)
    names = set(parameters.values())
    if "log.csv" in names:
        u = np.sin(np.arange(ROW_COUNT) / 7) + 0.3 * np.sin(np.arange(ROW_COUNT) / 2.3)
        y = np.tanh(2 * u) + 0.5 * np.roll(u, 1) + 0.01 * rng.normal(size=ROW_COUNT)
        lines = [
            f"{index},{u[index]:.4f},{y[index]:.4f}" if index % 97 != 96 else f"{index},{u[index]},"
            for index in range(ROW_COUNT)
        ]
        Path("log.csv").write_text("\n".join(["time,u,y", *lines, ""]))
    if "far.wav" in names:
        far = 0.1 * rng.normal(size=MAX_EXPECTED_FRAMES)
        mic = 0.5 * np.roll(far, 40) + 0.001 * rng.normal(size=len(far))
        soundfile.write("far.wav", far, 8000)
        soundfile.write("mic.wav", mic, 8000)
    if "sent.npy" in names:
        sent = (rng.normal(size=(4000, 2)) @ [0.2, 0.2j]).astype(np.complex64)
        np.save("sent.npy", sent)
        np.save("measured.npy", sent / (1 + np.abs(sent) ** 2) + 0.1 * np.roll(sent, 1))
    if "capture.npy" in names:
        link = {"out": "capture.npy", "sent": "symbols.npy", "symbols": 4000, "modulation": "qpsk"}
        kf.Graph.from_yaml("simulate-link", **link).run()


def write_expected_outputs(resume: Callable[[], object]) -> None:
    """Resume a copy of the working directory, and keep the files that change in `expected/`."""
    expected_directory = Path("expected").absolute()
    before = {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(".", copy, dirs_exist_ok=True)
        expected_directory.mkdir()
        with contextlib.chdir(copy):
            resume()
            for name in (name for name in before if Path(name).read_bytes() != before[name]):
                if name.endswith(".wav"):
                    samples, rate = soundfile.read(name, MAX_EXPECTED_FRAMES)
                    soundfile.write(expected_directory / name, samples, rate, "FLOAT")
                else:
                    shutil.copy(name, expected_directory)


def write_stopped_run(name: str, parameters: dict[str, Any], stop_index: int) -> dict[str, Any]:
    """Stop the graph `name` after `stop_index` samples of its files. Returns the manifest."""
    write_inputs(parameters)
    graph = kf.Graph.from_yaml(name, buffer=1, **parameters)

    def stop_at_index(sample_count: int, total_count: int | None) -> None:
        if sample_count >= stop_index:
            graph.stop()

    summary = graph.run(stop_at_index, state="state")
    if summary.complete:
        raise RuntimeError(f"{name} completed before it could be stopped")
    graph.save("graph.state")
    # The older checkpoint would double the size of the sample.
    min(Path("state").glob("checkpoint-*")).unlink()
    write_expected_outputs(lambda: kf.Graph.from_yaml(name, **parameters).run(state="state"))
    return {"graph": name, "parameters": parameters, "stop_index": summary.samples}


def write_default_settings() -> dict[str, Any]:
    """Stop filters at their defaults, and a forecast on Unix times. Returns the manifest."""
    write_inputs(TABLE)
    header, *lines = Path("log.csv").read_text().splitlines()
    lines = [
        f"{UNIX_START_TIME + 3600 * index},{line.partition(',')[2]}"
        for index, line in enumerate(lines[:400])
    ]
    Path("log.csv").write_text("\n".join([header, *lines, ""]))
    blocks: dict[str, Any] = {
        "log": {"type": "table_source", "path": "log.csv", "columns": {"u": "u", "y": "y"}},
        "forecast": {"type": "forecast", "input": "log.u", "time": "log.time", "light": True},
    }
    for name in DEFAULT_FILTERS:
        settings = {"type": name, "kernel": {"type": "gaussian", "width": 0.3}, "budget": 20}
        blocks[name] = {"type": "kaf", "input": "log.u", "target": "log.y", "filter": settings}
    columns = {name: name for name in ("forecast", *DEFAULT_FILTERS)}
    blocks["save"] = {"type": "table_sink", "path": "out.csv", "columns": columns}
    Path("graph.yaml").write_text(json.dumps({"blocks": blocks}, indent=2))
    return write_stopped_run("graph.yaml", {}, 200)


def start_graph(name: str, parameters: dict[str, Any]) -> subprocess.Popen[bytes]:
    """Start `kafflow run` with a pipe on its standard input."""
    options = [f"--{key.replace('_', '-')}={value}" for key, value in parameters.items()]
    command = [sys.executable, "-m", "kafflow", "run", name, *options]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0)


def wait_for_rows(row_count: int) -> None:
    """Wait until out.csv has `row_count` rows."""
    deadline = time.monotonic() + TIMEOUT_S
    while not Path("out.csv").exists() or Path("out.csv").read_text().count("\n") <= row_count:
        if time.monotonic() > deadline:
            raise TimeoutError(f"out.csv did not reach {row_count} rows in {TIMEOUT_S} s")
        time.sleep(0.005)


def feed_and_kill(reader: subprocess.Popen[bytes], *others: subprocess.Popen[bytes]) -> None:
    """Pipe 900 rows of log.csv to `reader`, and kill all with the last 300 only in journals."""
    header, *lines = Path("log.csv").read_bytes().splitlines(keepends=True)
    reader.stdin.write(b"".join([header, *lines[:590]]))
    wait_for_rows(590)
    # The checkpoint interval doubles up to 5 s, so the rows after these stay in the journal.
    for line in lines[590:600]:
        time.sleep(1)
        reader.stdin.write(line)
    reader.stdin.write(b"".join(lines[600:900]))
    wait_for_rows(900)
    for process in (reader, *others):
        process.kill()
        process.wait()
    Path("remainder.csv").write_bytes(b"".join([header, *lines[900:]]))
    Path("log.csv").unlink()


def write_killed_pipe() -> dict[str, Any]:
    """Kill `forecast` while it reads a pipe. Returns the manifest."""
    parameters = {"input": "-", "out": "out.csv", "column": "y", "state": "state"}
    write_inputs(TABLE)
    feed_and_kill(start_graph("forecast", parameters))
    remainder = Path("remainder.csv").read_bytes()
    write_expected_outputs(lambda: start_graph("forecast", parameters).communicate(remainder))
    return {"graph": "forecast", "parameters": parameters}


def write_killed_network() -> dict[str, Any]:
    """Kill a `sensor-hub` and a `sensor-node` that reads a pipe. Returns the manifest."""
    hub = {"listen": HUB_ADDRESS, "out": "out.csv"}
    node = {"input": "-", "column": "u", "hub": HUB_ADDRESS, "name": "attic", "tolerance": 0.05}
    node["state"] = "state"
    write_inputs(TABLE)
    shutil.copy("log.csv", "readings.csv")
    feed_and_kill(start_graph("sensor-node", node), start_graph("sensor-hub", hub))
    Path("hub.sock").unlink()
    return {"hub": hub, "node": node}


def write_stopped_network() -> dict[str, Any]:
    """Stop a `sensor-hub` and a `sensor-node` that reads a file. Returns the manifest."""
    hub = {"listen": HUB_ADDRESS, "out": "out.csv"}
    node = {"input": "log.csv", "column": "u", "hub": HUB_ADDRESS, "name": "attic"}
    node |= {"tolerance": 0.05}
    write_inputs(TABLE)
    graphs = {
        "node": kf.Graph.from_yaml("sensor-node", pace=200, **node),
        "hub": kf.Graph.from_yaml("sensor-hub", **hub),
    }
    for graph in graphs.values():
        graph.compile()
    with ThreadPoolExecutor() as pool:
        runs = {name: pool.submit(graphs[name].run, state=f"{name}-state") for name in graphs}
        wait_for_rows(500)
        for name, graph in graphs.items():
            graph.stop()
            runs[name].result()
            graph.save(f"{name}.state")
    return {"hub": hub, "node": node}


def remove_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Return `member` without the user who wrote it."""
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main() -> None:
    """Write each archive that does not exist yet."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    output_directory = parser.parse_args().output_directory.absolute()
    writers = {
        name: partial(write_stopped_run, name, *run) for name, run in STOPPED_RUNS.items()
    } | {
        "default-settings": write_default_settings,
        "killed-pipe": write_killed_pipe,
        "killed-network": write_killed_network,
        "stopped-network": write_stopped_network,
    }
    for name, write_sample in writers.items():
        if (archive_path := output_directory / f"{name}.tar.xz").exists():
            continue
        with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
            manifest = write_sample()
            Path("manifest.json").write_text(json.dumps(manifest, indent=2))
            with tarfile.open(archive_path, "x:xz") as archive:
                archive.add(".", filter=remove_owner)
        print(f"{archive_path.name}: {archive_path.stat().st_size:,} bytes; {manifest}", flush=True)


if __name__ == "__main__":
    main()
