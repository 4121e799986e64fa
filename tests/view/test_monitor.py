"""The monitor of a graph that the test itself feeds, so that every output can be checked."""

import json
import os
import signal
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

import kafflow as kf
from kafflow.cli.main import main
from kafflow.graph.control import feed
from kafflow.graph.recording.recorder import compile_recorder
from kafflow.view.monitor.attachment import Attachment
from kafflow.view.monitor.serving import monitor
from kafflow.view.monitor.sliders import stops
from tests.browser import visit
from tests.monitors import Client, fetch, monitor_process, next_link
from tests.net.peers import Running, until

NAME = "<img src=x onerror=alert(1)>$$x$$"
STEP = "filter.step_size"
expect.set_options(timeout=120_000)


class Learner:
    """An LMS filter in a graph, and the same in NumPy."""

    def __init__(self, block="model", rate=None):
        model = {"type": "kaf", "input": "x", "target": "y"}
        self.graph = kf.Graph(
            {
                "x": {"type": "inlet", "width": 2, "rate": rate},
                "y": {"type": "inlet", "rate": rate},
                block: model | {"filter": {"type": "lms", "step_size": 0.01}},
                "out": {"type": "outlet", "input": block},
            }
        )
        self.graph.compile()
        self.weights, self._block, self._rng = np.zeros(2), block, np.random.default_rng(0)

    def learns_with(self, step_size):
        x, y = self._rng.normal(size=(300, 2)), self._rng.normal(size=300)
        expected = []
        for row, target in zip(x, y, strict=True):
            expected.append(row @ self.weights)
            self.weights += step_size * (target - expected[-1]) * row
        return np.allclose(self.graph.process(x=x, y=y), expected)

    @property
    def step_size(self):
        return self.graph.describe()["blocks"][self._block]["settings"][STEP]["value"]

    @property
    def is_recorded(self):
        return self.graph._execution.network.schedule.watchers > 0


@contextmanager
def watched(learner, name="learner"):
    with learner.graph.listen(name), monitor(Attachment(name), 0, lambda link: None) as link:
        yield link


def test_a_browser_sees_and_steers_a_graph_through_its_end_and_restart(chromium):
    learner = Learner(NAME)
    with ExitStack() as stack, ExitStack() as first_run:
        first_run.enter_context(learner.graph.listen(NAME))
        process = stack.enter_context(monitor_process())
        link = next_link(process)
        seen = visit(chromium, link)
        page = stack.enter_context(seen.page)
        expect(page.locator("#condition")).to_have_text("running")
        expect(page.locator(".empty")).to_have_count(2)
        assert learner.learns_with(0.01)
        expect(page.locator("#summary")).to_contain_text("error")
        until(lambda: len(plots := seen.plots()) == 2 and min(plots) > 100)
        for place in "#name", "#controls h3", "#plots h3 >> nth=0", "#summary", "#times":
            expect(page.locator(place)).to_contain_text(NAME)
        assert (page.locator("img").count(), urlsplit(page.url).fragment) == (0, "")

        page.get_by_role("slider").press("ArrowRight")
        until(lambda: learner.step_size == 0.012)
        assert learner.learns_with(0.012)
        expect(page.locator("#tiles")).to_contain_text("600")

        page.get_by_role("textbox").fill("-1")
        page.keyboard.press("Enter")
        expect(page.locator(".refusal")).to_contain_text("above 0")
        expect(page.get_by_role("textbox")).to_have_value("0.012")
        assert learner.learns_with(0.012)

        page.get_by_role("button", name="Freeze").click()
        expect(thaw := page.get_by_role("button", name="thaw")).to_be_visible()
        assert learner.learns_with(0)
        thaw.click()
        expect(thaw).to_have_count(0)
        page.once("dialog", lambda dialog: dialog.accept())
        with page.expect_response("**/steer"):
            page.get_by_role("button", name="Reset").click()
        learner.weights[:] = 0
        assert learner.learns_with(0.012)

        first_run.close()
        expect(page.locator("#news")).to_contain_text("has ended")
        expect(page.get_by_role("slider")).to_be_disabled()
        stack.enter_context(Learner(NAME).graph.listen(NAME))
        expect(page.locator("#news")).to_contain_text("restarted")
        expect(page.get_by_role("textbox")).to_have_value("0.01")
        assert seen.errors == []
        assert {urlsplit(url).netloc for url in seen.requests} == {urlsplit(link).netloc}

        assert next_link(process) != link
        sockets = psutil.Process(process.pid).net_connections()
        assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
        process.send_signal(signal.SIGTERM)
        expect(page.locator("#news")).to_contain_text("monitor has stopped")
        assert process.wait() == 0


def test_only_the_holder_of_the_key_on_the_monitors_own_page_reads_or_steers():
    learner, order = Learner(), {"verb": "set", "block": "model", "setting": STEP, "value": 0.5}
    with watched(learner) as link:
        client = Client(link)
        strangers = [
            {"Authorization": None},
            {"Authorization": "Bearer é"},
            {"Authorization": f"Bearer {urlsplit(link).fragment}"},
            {"Origin": None},
            {"Origin": "null"},
            {"Origin": "http://127.0.0.1"},
            {"Origin": "http://rebound.example", "Host": "rebound.example"},
        ]
        for headers in strangers:
            for path, body in ("steer", order), ("state", {"edition": None}), ("enter", {}):
                with pytest.raises(HTTPError, match="403"):
                    client.post(path, body, **headers)
        with pytest.raises(HTTPError, match="404"):
            fetch(f"{client.address}/state")
        with fetch(client.address) as page:
            assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
        assert learner.learns_with(0.01)
        assert not learner.is_recorded
        assert client.post("steer", order) == {}
        assert learner.step_size == 0.5


def test_a_bad_order_changes_nothing():
    learner = Learner()
    with watched(learner) as link:
        client = Client(link)
        for body in b"{", b"\xff", b"[" * 50_000:
            with pytest.raises(HTTPError, match="400"):
                client.post("steer", body)
        with pytest.raises(HTTPError, match="413"):
            client.post("steer", b"", **{"Content-Length": str(1 << 30)})
        setting = {"verb": "set", "block": "model", "setting": STEP}
        orders = [
            [],
            {"verb": "save_filter", "block": "model"},
            {"verb": "freeze", "block": "absent"},
            setting | {"value": "fast"},
            setting | {"value": 0.5, "restarts": 1},
        ]
        assert all(client.post("steer", order)["refusal"] for order in orders)
        assert learner.learns_with(0.01)


def test_the_browser_is_opened_with_no_secret_on_its_command_line(folder):
    browser = folder / "browser"
    browser.write_text(f"#!{sys.executable}\nimport sys; print(sys.argv[1:], flush=True)")
    browser.chmod(0o700)
    environment = os.environ | {"BROWSER": str(browser)}
    with Learner().graph.listen("learner"), monitor_process("--open", env=environment) as process:
        link = next_link(process)
        (url,) = json.loads(process.stdout.readline().replace("'", '"'))
        file = Path(urlsplit(url).path)
        assert urlsplit(link).fragment not in url
        assert link in file.read_text()
        assert file.stat().st_mode & 0o077 == 0


def test_a_graph_stops_recording_when_nobody_asks(monkeypatch):
    monkeypatch.setattr(feed, "LEASE_SECONDS", 0.2)
    learner = Learner()
    with watched(learner) as link:
        client = Client(link)
        until(lambda: client.state()["condition"] == "running" or time.sleep(0.1))
        until(lambda: not learner.is_recorded)


def test_a_namesake_that_ran_beside_the_graph_is_not_taken_for_its_restart():
    with ExitStack() as first_run:
        first_run.enter_context(Learner().graph.listen("twin"))
        attachment = Attachment("twin")
        with Learner().graph.listen("twin"):
            compile_recorder()
            attachment.read()
            first_run.close()
            with pytest.raises(kf.GoneError, match="has ended"):
                attachment.read()
        attachment.close()


def test_with_no_graph_the_command_says_so(capsys):
    assert main(["monitor"]) == 1
    assert "no graph of yours is running" in capsys.readouterr().err


@given(
    numbers=st.lists(
        st.floats(-1e12, 1e12) | st.sampled_from([0, 0.995, 1]), min_size=3, max_size=3
    ),
    keys=st.sets(st.sampled_from(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"])),
)
def test_a_slider_stops_at_its_value_and_only_where_allowed(numbers, keys):
    low, value, high = sorted(numbers)
    keys -= {"exclusiveMinimum"} if low == value else set()
    keys -= {"exclusiveMaximum"} if high == value else set()
    limits = {key: low if "inimum" in key else high for key in keys}
    found = np.array(stops({"type": "number", "value": value, **limits}))
    assert value in found
    assert (np.diff(found) > 0).all()
    tests = {"minimum": found >= low, "exclusiveMinimum": found > low}
    tests |= {"maximum": found <= high, "exclusiveMaximum": found < high}
    assert all(tests[key].all() for key in keys)


@given(
    rate=st.sampled_from([None, 30.0]),
    steps=st.lists(st.tuples(st.sampled_from([0, 1, 97, 700, 9000]), st.booleans()), max_size=8),
)
def test_readings_that_bring_only_what_is_new_add_up_to_the_whole(rate, steps):
    learner, rng = Learner(rate=rate), np.random.default_rng(0)
    recorder = learner.graph.record(feed.RECENT_SECONDS)
    earlier = recorder.snapshot()
    for rows, is_missed in steps:
        if is_missed:
            recorder.detach()
        learner.graph.process(x=rng.normal(size=(rows, 2)), y=rng.normal(size=rows))
        recorder.attach()
        latest, whole = recorder.snapshot(earlier.bookmarks()), recorder.snapshot()
        assert rows or all(len(array) <= 1 for array in latest.arrays.values())
        latest.complete(earlier)
        np.testing.assert_equal(vars(latest), vars(whole))
        earlier = latest


def test_a_graph_that_outruns_its_pictures_is_recorded_only_in_glimpses():
    blocks = {
        "x": {"type": "signal", "waveform": "noise", "samples": 1 << 50},
        "level": {"type": "meter", "input": "x"},
    }
    running = Running(blocks)
    source = feed.Feed(running.graph)
    try:
        until(lambda: source.watch().result["is_glimpse"] or time.sleep(0.2))
        assert not running.graph._execution.network.schedule.watchers
        seen = running.graph.summary().samples
        until(lambda: running.graph.summary().samples > seen)
        (picture,) = source.watch().result["header"]["pictures"]
        assert picture["lanes"][0]["start"] > seen
    finally:
        running.stop()
