import base64
import io
import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import kafflow as kf
from kafflow.cli.main import main
from kafflow.graph.pictures import Curve, Power, Series, Sound, Spectrogram
from tests.browser import visit
from tests.graph.test_recording import Showing, learner, showing
from tests.helpers import make, system

pytestmark = pytest.mark.usefixtures("folder")

REPORT = Path("report.html")
FORECAST = ["run", "forecast", "--input", "log.csv", "--column", "value", "--out", "out.csv"]
HOSTILE = "</script><img src=x onerror=alert(1)><!--\"'&amp;"


def titles():
    return re.findall(r"<h3>([^<]*)</h3><(?:div|audio)", REPORT.read_text())


def opened(chromium):
    """The page, once all its figures are seen to hold data, with no complaint and no request."""
    seen = visit(chromium, REPORT.resolve().as_uri())
    points = seen.plots()
    assert len(points) == seen.page.locator(".plot").count()
    assert min(points) > 10
    assert seen.page.locator(".plot canvas").count() >= len(points)
    assert (seen.errors, seen.requests) == ([], [seen.page.url])
    return seen.page


def write_log(header="time,value", keys=("",)):
    times = np.datetime64("2026-01-01T00") + np.arange(400).astype("m8[h]")
    cells = ["" if 100 <= k < 110 else f"{np.sin(k / 4) + 9 * (k == 300):.3f}" for k in range(400)]
    rows = (
        f"{key}{time}:00,{cell}\n" for time, cell in zip(times, cells, strict=True) for key in keys
    )
    Path("log.csv").write_text("".join([header, "\n", *rows]))


def test_an_echo_report_draws_and_plays_with_no_network(chromium):
    scene = {"type": "echo_scene", "duration_s": 3}
    canceller = {"type": "echo_canceller", "far": "scene.far", "mic": "scene.mic"}
    save = {"type": "array_sink", "input": "canceller", "path": "out.npy"}
    graph = kf.Graph({"scene": scene, "canceller": canceller, "save": save})
    with kf.reporting(graph, REPORT):
        graph.run()
    page, recorded = opened(chromium), np.load("out.npy")
    assert titles() == [
        *(f"{kind}: {when}" for kind in ("Spectrogram", "Listen") for when in ("before", "after")),
        *("Echo reduction (ERLE)", "Levels", "Delay of the echo", "Loudspeaker curve"),
    ]
    assert page.locator(".diagram .box").count() == page.locator(".times tr").count() == 3
    page.wait_for_function(
        "() => [...document.querySelectorAll('audio')].every(a => a.duration == 3)"
    )
    clip = base64.b64decode(page.locator("audio").last.get_attribute("src").partition(",")[2])
    np.testing.assert_allclose(soundfile.read(io.BytesIO(clip))[0], recorded.ravel(), atol=2**-14)
    kf.Graph({"scene": scene, "canceller": canceller, "save": save}).run()
    assert np.load("out.npy").tobytes() == recorded.tobytes()


def test_names_stay_text(chromium):
    column, key = f"$${HOSTILE}$$", "<b>" + HOSTILE
    quoted = ['"' + text.replace('"', '""') + '"' for text in (column, key)]
    write_log(f"site,time,{quoted[0]}", keys=(f"{quoted[1]},", "other,"))
    inputs = {"input": "log.value", "time": "log.time", "key": "log.key"}
    curve = Curve(column, lambda: (np.arange(20), {column: np.ones(20)}), column, column)
    blocks = {
        "log": {
            "type": "table_source",
            "path": "log.csv",
            "columns": {"value": column},
            "key": "site",
        },
        HOSTILE: {"type": "detect", **inputs},
        "own": Showing(inputs=[HOSTILE, HOSTILE], shown=[curve]),
        "save": {"type": "table_sink", "path": "<i>.csv", "columns": {"score": "own"}},
    }
    graph = kf.Graph(blocks)
    with kf.reporting(graph, REPORT, HOSTILE, about=HOSTILE):
        graph.run()
    page = opened(chromium)
    assert page.locator("img, b, i").count() == 0
    assert (
        page.locator("h1").text_content()
        == page.locator("header p").first.text_content()
        == HOSTILE
    )
    assert HOSTILE in page.locator(".diagram title").all_text_contents()
    assert page.locator(".bk-label").filter(has_text=column).count() == 2
    assert f"Only the key {key} is shown." in page.locator("figcaption").first.text_content()


def test_a_radio_report_has_constellations_and_spectra(chromium, capsys):
    main(["run", "simulate-link", "--out", "rx.npy", "--sent", "tx.npy", "--symbols", "9000"])
    np.save("training.npy", np.load("tx.npy")[:2000])
    files = [
        "--received",
        "rx.npy",
        "--training",
        "training.npy",
        "--reference",
        "tx.npy",
        "--out",
        "out.npy",
    ]
    capsys.readouterr()
    options = ["--samples-per-symbol", "2", "--report", str(REPORT), "--json"]
    assert main(["run", "equalize", *files, *options]) == 0
    page = opened(chromium)
    assert {"Constellation: equalized", "Spectrum of the capture"} <= set(titles())
    errors = page.locator("figure", has=page.get_by_role("heading", name="errors", exact=True))
    assert errors.locator(".name").all_text_contents()[:2] == ["ber", "baseline: unequalized ber"]
    # The curve and the summary are two accounts of the same errors.
    curve = page.evaluate(
        """() => [...Bokeh.documents[0].roots()[3].renderers[0].data_source.data.y]"""
    )
    evm = json.loads(capsys.readouterr().out)["figures"]["equalizer"]["evm_percent"]
    assert np.nanmedian(np.array(curve, float)) == pytest.approx(20 * np.log10(evm / 100), abs=1)


@pytest.mark.parametrize(
    ("graph", "options", "expected"),
    [
        ("forecast", ["--column", "value"], ["Forecast", "The last rows", "Learning curve"]),
        ("fill-gaps", [], ["value"]),
    ],
)
def test_a_report_changes_no_result(graph, options, expected):
    write_log()
    command = ["run", graph, "--input", "log.csv", *options]
    assert main([*command, "--out", "plain.csv"]) == 0
    assert main(["run", "--report", str(REPORT), *command[1:], "--out", "out.csv"]) == 0
    assert Path("out.csv").read_bytes() == Path("plain.csv").read_bytes()
    assert titles()[: len(expected)] == expected
    assert "values are missing, 10 in all" in REPORT.read_text()


def test_the_demo_has_a_report(capsys):
    assert main(["demo", "--report", str(REPORT)]) == 0
    assert titles().count("Loudspeaker curve") == 2
    for result in re.findall(r"[\d.]+ dB", capsys.readouterr().out):
        assert f"{result} with" in REPORT.read_text()
    assert main(["demo", "--report", "missing/report.html"]) == 2
    assert not Path("kafflow-demo-2").exists()


def test_nodes_share_one_report(rng):
    np.save("x.npy", rng.normal(size=500))
    model = {"type": "kaf", "input": "x", "target": "x", "filter": make("qklms").describe()}
    blocks = {
        "x": {"type": "array_source", "path": "x.npy", "node": "a"},
        "level": {"type": "meter", "input": "x", "node": "a"},
        "model": model | {"node": "b"},
        "save": {"type": "array_sink", "input": "model", "path": "out.npy", "node": "c"},
    }
    Path("graph.yaml").write_text(json.dumps({"blocks": blocks}))
    for _ in "the run", "a rerun, which must leave the report":
        assert main(["run", "graph.yaml", "--report", str(REPORT), "--state", "state"]) == 0
    assert sorted(titles()) == ["Dictionary size", "Learning curve", "Level", "The last rows"]
    assert "kaf: qklms @ b" in REPORT.read_text()


def test_a_rerun_with_no_new_rows_leaves_the_report(capsys):
    write_log()
    command = [*FORECAST, "--state", "state", "--report", str(REPORT)]
    assert main(command) == 0
    before = REPORT.read_bytes()
    assert main(command) == 0
    assert REPORT.read_bytes() == before
    REPORT.unlink()
    assert main(command) == 0
    assert "there was nothing to draw" in REPORT.read_text()


def test_a_stopped_run_has_a_report_and_one_that_never_started_leaves_the_old(rng):
    noise = {"type": "signal", "waveform": "noise", "samples": 10**12}
    graph = kf.Graph({"x": noise, "level": {"type": "meter", "input": "x"}})
    with kf.reporting(graph, REPORT):
        graph.run(lambda *_: graph.stop())
    assert "Stopped early" in (before := REPORT.read_text())
    assert titles() == ["Level"]
    with pytest.raises(kf.UsageError), kf.reporting(graph := learner(), REPORT):
        graph.run()
    assert REPORT.read_text() == before
    x, y = system(rng)
    with pytest.raises(KeyboardInterrupt), kf.reporting(graph, REPORT):  # noqa: PT012
        graph.process(x=x, y=y)
        raise KeyboardInterrupt
    assert "Learning curve" in titles()


@pytest.mark.parametrize("nodes", [{}, {"x": "a", "check": "b"}])
def test_a_failed_run_has_a_report_with_its_error(nodes, capfd, request):
    request.addfinalizer(lambda: sys.modules.pop("picky", None))
    Path("picky.py").write_text(
        "def check(rows):\n    assert rows.max() < 5000, '<too large>'\n    return rows\n"
    )
    np.save("x.npy", np.arange(400_000.0) / 50)
    blocks = {
        "x": {"type": "array_source", "path": "x.npy"},
        "level": {"type": "meter", "input": "x"},
        "check": {"type": "python", "input": "x", "function": "check()"},
        "save": {"type": "array_sink", "input": "check", "path": "out.npy"},
    }
    for name, node in nodes.items():
        blocks[name]["node"] = node
    text = json.dumps({"blocks": blocks}).replace('"check()"', '!python "picky:check"')
    Path("graph.yaml").write_text(text)
    REPORT.write_text("an earlier report")
    assert main(["run", "graph.yaml", "--allow-python", "--report", str(REPORT)]) == 1
    assert "<too large>" in capfd.readouterr().err
    assert re.search("Failed after [1-9].*&lt;too large&gt;", REPORT.read_text(), re.DOTALL)
    assert "Level" in titles()


def test_a_report_that_cannot_be_written_does_not_hide_a_failure(rng, caplog):
    x, y = system(rng)
    with pytest.raises(ZeroDivisionError), kf.reporting(graph := learner(), REPORT):  # noqa: PT012
        graph.process(x=x, y=y)
        REPORT.mkdir()
        raise ZeroDivisionError
    assert "report.html could not be written" in caplog.text


def test_an_hour_makes_a_small_page(rng):
    kinds = Spectrogram, Sound, Power, Series
    graph = showing(*(kind("", {"in": "inputs.0", "out": "output"}) for kind in kinds), rate=16000)
    minute = rng.normal(0, 0.1, 60 * 16000)
    with kf.reporting(graph, REPORT):
        for _ in range(60):
            graph.process(minute)
    assert REPORT.stat().st_size < 4e6


def test_a_large_graph_makes_a_small_page():
    blocks = {f"m{k}": {"type": "meter", "input": "x"} for k in range(250)}
    graph = kf.Graph({"x": {"type": "signal", "waveform": "noise", "samples": 100}} | blocks)
    with kf.reporting(graph, REPORT):
        graph.run()
    assert "to keep the page small: 202 more" in REPORT.read_text()


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("log.csv", "needs a name that ends in .html"),
        ("-", "needs a name that ends in .html"),
        ("link.html", "is also an input of block 'log'"),
        ("twin.html", "is also an input of block 'log'"),
        ("ahead.html", "is also an output of block 'save'"),
        ("folder.html", "is a folder"),
        ("pipe.html", "is not an ordinary file"),
        ("missing/r.html", "is in a folder that does not exist"),
        ("x" * 300 + ".html", "cannot be used"),
    ],
)
def test_a_bad_path_is_refused_before_the_run(path, message, capsys):
    write_log()
    os.symlink("log.csv", "link.html")
    os.link("log.csv", "twin.html")
    os.symlink("out.csv", "ahead.html")
    os.mkdir("folder.html")
    os.mkfifo("pipe.html")
    before = Path("log.csv").read_bytes()
    assert main([*FORECAST, "--report", path]) == 2
    assert message in capsys.readouterr().err
    assert Path("log.csv").read_bytes() == before
    assert not Path("out.csv").exists()


def test_a_missing_bokeh_is_named_before_the_run(monkeypatch, capsys):
    write_log()
    monkeypatch.setitem(sys.modules, "bokeh", None)
    assert main([*FORECAST, "--report", str(REPORT)]) == 1
    assert 'pip install ".[report]"' in capsys.readouterr().err
    assert not Path("out.csv").exists()
