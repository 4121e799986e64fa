"""Writing and running the graphs of the live tests."""

import json
import sys
from pathlib import Path

import numpy as np
import soundfile

from tests.helpers import COMMAND
from tests.live.servers import RATE

ROOM = {"type": "audio_duplex", "device": "portaudio", "rate": RATE}
RUN = [*COMMAND, "run", "--json"]


def source(path):
    return {"type": "audio_file_source", "path": path}


def sink(stream, path):
    return {"type": "audio_file_sink", "input": stream, "path": path}


def cancelling(played, recorded, cleaned):
    """Plays a file in the room, and saves what comes back, with and without its echo."""
    return {
        "far": source(played),
        "room": {**ROOM, "input": "far"},
        "canceller": {"type": "echo_canceller", "far": "far", "mic": "room", "suppress": False},
        "heard": sink("room", recorded),
        "clean": sink("canceller", cleaned),
    }


def write(blocks):
    Path("graph.yaml").write_text(json.dumps({"blocks": blocks}))
    return "graph.yaml"


def run(server, blocks, *options):
    """The summary of a run that must succeed."""
    done = server.run(*RUN, write(blocks), *options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def script(server, code, **names):
    """What a program prints that has `kf`, `np`, `time` and the given values."""
    values = "".join(f"{name} = {value!r}\n" for name, value in names.items())
    done = server.run(
        sys.executable, "-c", f"import time, numpy as np, kafflow as kf\n{values}{code}"
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def noise(path, seconds, level=0.1):
    """Write noise, in which no stretch is like another, and return it."""
    samples = np.random.default_rng(1).normal(0, level, round(seconds * RATE)).astype(np.float32)
    soundfile.write(path, samples, RATE, "FLOAT")
    return samples


def audio(path):
    return soundfile.read(path, dtype="float32")[0]


def has_audio(path, seconds):
    return Path(path).exists() and Path(path).stat().st_size > 4 * RATE * seconds
