"""A monitor beside live audio, on a JACK server that drops a client which stalls for 2 s."""

import signal
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from json import JSONDecodeError
from pathlib import Path

import numpy as np
import pytest

from tests.live.graphs import RUN, audio, cancelling, has_audio, noise, write
from tests.live.servers import PATIENCE, RATE, wait_until
from tests.monitors import Client, monitor_process, next_link

pytestmark = pytest.mark.live


def wait_for_more_audio(seconds):
    so_far = Path("recorded.wav").stat().st_size / 4 / RATE
    wait_until(lambda: has_audio("recorded.wav", so_far + seconds), "more audio")


def keep_steering(client, answers):
    while True:
        answers.append(client.post("steer", {"verb": "thaw", "block": "canceller"}))
        client.state()


def test_a_stalled_or_killed_monitor_loses_no_sample(jack):
    played = noise("played.wav", 3 * PATIENCE)
    blocks = cancelling("played.wav", "recorded.wav", "clean.wav")
    with jack.room("wire"), jack.running(*RUN, write(blocks)) as run:
        wait_until(lambda: has_audio("recorded.wav", 0.1), "audio")
        with monitor_process(env=jack.environment) as monitor:
            client = Client(next_link(monitor))
            wait_until(lambda: client.state()["condition"] == "running", "the first figures")
            wait_until(lambda: not client.state()["plots"]["panels"][0]["empty"], "data")
            dials = dict(client.state()["tiles"])["room"]
            assert {"load", "dropouts"} <= {label for label, *_ in dials}

            # The signals strike a monitor that is talking to the graph.
            with ThreadPoolExecutor() as pool:
                steering = pool.submit(keep_steering, client, orders := [])
                try:
                    wait_until(lambda: orders, "an order")
                    monitor.send_signal(signal.SIGSTOP)
                    wait_for_more_audio(2.5)
                    orders.clear()
                    monitor.send_signal(signal.SIGCONT)
                    wait_until(lambda: {} in orders, "an order after the stall")
                finally:
                    monitor.kill()
                assert isinstance(steering.exception(), OSError | HTTPException | JSONDecodeError)
            wait_for_more_audio(1)
        run.send_signal(signal.SIGINT)
        _, errors = run.communicate(timeout=PATIENCE)
    assert run.returncode == 0, errors
    recorded = np.trim_zeros(audio("recorded.wav"), "f")
    assert len(recorded) > 3.5 * RATE
    assert np.array_equal(recorded, played[: len(recorded)])
