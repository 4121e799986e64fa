"""Parts from other packages: the tutorial's, installed by pip, and some that are broken."""

import importlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from jsonschema import Draft7Validator

import kafflow as kf
from kafflow import plugins
from kafflow.cli.main import main
from kafflow.native.compiler import watch_compiling
from kafflow.testing import BrokenPromiseError, Case, check_block
from kafflow.view.schema import graph_schema
from tests.helpers import python, system, through

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples/kafflow-envelope"
ENVELOPE = (EXAMPLE / "kafflow_envelope/envelope.py").read_text()


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    offline = ["--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    source = shutil.copytree(EXAMPLE, folder / "source")
    command = [
        sys.executable,
        "-m",
        "pip",
        "install",
        *offline,
        "--target",
        folder / "site",
        source,
    ]
    subprocess.run(command, check=True, capture_output=True)
    return folder / "site"


@pytest.fixture(autouse=True)
def site(installed, folder, monkeypatch):
    """The example is installed, and so is all that is put in this folder."""
    (site := folder / "site").mkdir()
    monkeypatch.syspath_prepend(installed)
    monkeypatch.syspath_prepend(site)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    plugins.offered.cache_clear()
    yield site
    plugins.offered.cache_clear()


def offer(site, package, code, name="mine", target="Envelope"):
    """Lay out a package of one module, as an installer would."""
    (record := site / f"{package}-1.dist-info").mkdir()
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
    (record / "entry_points.txt").write_text(f"[kafflow.blocks]\n{name} = {package}:{target}\n")
    (site / f"{package}.py").write_text(code)
    importlib.invalidate_caches()


def graph_with(kind):
    source = {"type": "signal", "waveform": "noise", "samples": 10, "rate": 8000}
    Path("g.yaml").write_text(
        json.dumps({"blocks": {"x": source, "y": {"type": kind, "input": "x"}}})
    )
    return "g.yaml"


def test_the_tutorial_shows_the_example_as_it_is():
    page = (ROOT / "docs/writing-a-block.md").read_text()
    for path in [EXAMPLE / "pyproject.toml", *EXAMPLE.glob("*/[!_]*.py")]:
        assert path.read_text().split('"""\n\n', 1)[-1] in page


def test_the_example_passes_its_own_contract_tests():
    tests = {}
    exec((EXAMPLE / "tests/test_envelope.py").read_text(), tests)
    for name in tests["CASES"]:
        for check in tests["CHECKS"]:
            tests["test_it_keeps_the_promise"](name, check)


def test_the_example_block_follows_peaks():
    found = through({"type": "envelope", "release_ms": 1}, [-2, np.nan, 0, 3.0], rate=1000)
    assert found == pytest.approx([2, 2 / np.e, 2 / np.e**2, 3])


def test_its_live_setting_changes_and_its_level_stays():
    blocks = {"x": kf.blocks.Inlet(rate=1000), "peaks": {"type": "envelope", "input": "x"}}
    graph = kf.Graph(blocks | {"y": kf.blocks.Outlet("peaks")})
    graph.process([1.0])
    graph.set({"peaks.release_ms": 1})
    assert graph.process([0.0]) == pytest.approx([1 / np.e])


def test_a_filter_or_a_kernel_from_a_plugin_is_saved_and_loaded(rng):
    from kafflow_envelope.cauchy import Cauchy
    from kafflow_envelope.sign_lms import SignLMS

    assert Cauchy(width=2).gram([[0.0], [2.0]]) == pytest.approx(np.array([[1, 0.5], [0.5, 1]]))
    x, y = system(rng)
    for model in SignLMS(), kf.QKLMS(kernel=Cauchy(width=1)):
        assert np.mean((y - model.run(x, y))[300:] ** 2) < 0.1 * np.var(y)
        model.save("model.kf")
        assert np.array_equal(kf.load("model.kf").run(x, y), model.run(x, y))


def test_the_listing_and_the_schema_have_the_plugins(capsys):
    assert main(["blocks"]) == main(["blocks", "cauchy"]) == 0
    assert "Follows each channel's peaks" in capsys.readouterr().out
    validator, block = Draft7Validator(graph_schema()), {"type": "envelope", "input": "x"}
    assert validator.is_valid({"blocks": {"y": block}})
    assert not validator.is_valid({"blocks": {"y": block | {"release_ms": 0}}})


@pytest.mark.parametrize(
    ("package", "old", "new", "message"),
    [
        ("forgetful", "Remembered[Array]", "Array", "when it is restored"),
        ("choppy", "self.decay * self", "(t > 0) * self", "with a buffer of 1"),
    ],
)
def test_the_contract_catches_a_broken_promise(package, old, new, message, site):
    offer(site, package, ENVELOPE.replace(old, new))
    with pytest.raises(BrokenPromiseError, match=message):
        check_block(Case({"type": "mine", "input": "a"}))


@pytest.mark.parametrize(
    ("package", "code", "message"),
    [
        ("needy", "import nowhere", "needy, cannot be loaded: ModuleNotFoundError: No module"),
        ("leaving", "raise SystemExit(3)", "leaving, cannot be loaded: SystemExit: 3"),
        ("empty", "", "empty, cannot be loaded: AttributeError"),
        ("odd", "Envelope = 5", "odd:Envelope, which is not a class of kafflow's blocks"),
        ("untyped", ENVELOPE.replace("Live[Positive]", "State"), "untyped, cannot be loaded"),
    ],
    ids=lambda value: value[:8],
)
def test_a_broken_plugin_harms_only_the_graphs_that_use_it(package, code, message, site, capsys):
    offer(site, package, code)
    assert main(["check", graph_with("envelope")]) == 0
    assert main(["check", graph_with("mine")]) == 2
    assert message in (told := capsys.readouterr().err)
    assert told.startswith("g.yaml:1: block 'y': type 'mine', from the package")
    assert main(["blocks"]) == 0
    assert message in capsys.readouterr().err


def test_a_clash_names_the_packages_and_kafflows_own_block_stays(site, capsys):
    offer(site, "rival", "raise SystemExit", name="envelope")
    offer(site, "usurper", "raise SystemExit", name="delay")
    assert main(["check", graph_with("delay")]) == 0
    assert main(["check", graph_with("envelope")]) == 2
    assert "is offered by kafflow-envelope and rival" in capsys.readouterr().err
    assert main(["blocks"]) == 0
    assert "'delay', from usurper, is hidden by kafflow's own" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("package", "old", "new", "message"),
    [
        ("dividing", "-1000 /", "1 / 0 /", "dividing.py:23: ZeroDivisionError"),
        ("misspelt", "self.decay *", "self.delay *", "Unknown attribute 'delay'"),
    ],
)
def test_a_fault_in_a_plugins_code_names_the_package(package, old, new, message, site, capsys):
    offer(site, package, ENVELOPE.replace(old, new))
    assert main(["run", graph_with("mine")]) == 1
    assert (told := capsys.readouterr().err).count(f"the package {package} failed") == 1
    assert message in told


def test_a_graph_with_no_plugin_reads_no_entry_points():
    assert main(["run", graph_with("delay")]) == 0
    assert plugins.offered.cache_info().misses == 0


SCALING = ENVELOPE.replace("import math", "import math\nimport elsewhere").replace(
    "channel] = self.levels[channel]", "channel] = elsewhere.scaled(self.levels[channel])"
)
ELSEWHERE = """
import os
from kafflow.native import compiled
FACTOR = float(os.environ["FACTOR"])
@compiled
def scaled(value):
    return FACTOR * value
"""
PROBE = """
import sys
sys.dont_write_bytecode = True
sys.path.insert(0, "site")
import kafflow as kf
from kafflow.native.compiler import watch_compiling
blocks = {"x": kf.blocks.Inlet(rate=1), "e": {"type": "mine", "input": "x"}}
with watch_compiling((compiled := []).append):
    print(kf.Graph(blocks | {"y": kf.blocks.Outlet("e")}).process([1.0])[0], bool(compiled))
"""


def test_a_plugins_code_is_cached_but_never_stale(site, monkeypatch):
    def run():
        with watch_compiling((compiled := []).append):
            return through({"type": "mine"}, [1.0], rate=1)[0], bool(compiled)

    def run_afresh():
        for module in "elsewhere", "scaling":
            del sys.modules[module]
        return run()

    # The folder's name makes this code new to any cache.
    offer(site, "scaling", f"{SCALING}# {site} {site.stat().st_mtime_ns}")
    (site / "elsewhere.py").write_text(ELSEWHERE)
    monkeypatch.setenv("FACTOR", "2")
    assert python(PROBE) == "2.0 True"
    assert run() == (2, False)
    monkeypatch.setenv("FACTOR", "3")
    assert run_afresh() == (3, True)
    (site / "elsewhere.py").write_text(ELSEWHERE.replace("* value", "+ value"))
    assert run_afresh() == (4, True)
    assert run_afresh() == (4, False)
    # What Numba's own decorator compiles cannot be seen into.
    numbas = ELSEWHERE.replace("kafflow.native import", "numba import njit as")
    (site / "elsewhere.py").write_text(numbas)
    assert run_afresh() == run_afresh() == (3, True)
