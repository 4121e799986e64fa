import ast
import re
import shutil
from functools import cache

import numpy as np
import pytest
import soundfile

import kafflow as kf
from kafflow.cli.main import _COMMANDS
from kafflow.graph.reading.template import shipped
from kafflow.view import reference
from tests.fleet.clusters import private_cluster
from tests.manual import FENCE, PAGES, ROOT, Reader, call
from tests.net.conftest import port, spawn  # noqa: F401
from tests.test_plugins import installed  # noqa: F401

# These must work in an empty folder. Other pages may take it that the reader has data.
GUIDES = {"README.md", "echo.md", "networks.md", "radio.md", "sensors.md"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("recordings"), np.random.default_rng(0)
    u, v = rng.normal(size=(2, 400))
    y = np.tanh(u) + 0.5 * np.roll(u, 1)
    table = np.c_[np.arange(400), np.arange(400) % 3, u, v, y, 20 + y]
    far = 0.1 * rng.normal(size=4000)
    for name in "log.csv", "motes.csv", "north.csv", "south.csv", "logs/a.csv", "logs/b.csv":
        (folder / name).parent.mkdir(exist_ok=True)
        np.savetxt(folder / name, table, "%g", ",", header="time,mote,u,v,y,temp", comments="")
    for name in "voice", "far", "mic", "calls/far/a", "calls/mic/a":
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"{name}.wav", np.roll(far, 80 * ("mic" in name)), 16000)
    np.save(folder / "sent.npy", rng.choice([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j], 500))
    return folder


@pytest.fixture
def scheduler():
    """Its worker is a thread of this process, which has the graphs loaded already."""
    with private_cluster(1, processes=False, protocol="tcp://") as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def site(installed, monkeypatch):  # noqa: F811
    monkeypatch.syspath_prepend(installed)
    kf.plugins.offered.cache_clear()
    yield
    kf.plugins.offered.cache_clear()


def something_to_steer():
    tracker = kf.KRLST(kernel=kf.Gaussian(width=1), forgetting=0.995, noise=0.015)
    graph = kf.Graph(
        {
            "x": kf.blocks.Inlet(),
            "model": kf.blocks.KAF(input="x", target="x", filter=tracker),
            "y": kf.blocks.Outlet(input="model"),
        }
    )
    return graph.listen("track")


@each_page
def test_the_examples_run(page, folder, recordings, runtime_folder, port, spawn, request):  # noqa: F811
    if page.name not in GUIDES:
        shutil.copytree(recordings, folder, dirs_exist_ok=True)
    with Reader(runtime_folder, port, spawn, request.getfixturevalue) as reader:
        if page.name == "control.md":
            reader.enter_context(something_to_steer())
        reader.follow(page)


def prose(page):
    return FENCE.sub("", page.read_text())


def spans(text):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", text)]


def options(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*(?![\w-])", text))


@cache
def offered(command, graph="demo"):
    takes_graph = command in ("run", "check", "fleet", "tune", "compile")
    status, text = call([command, *[graph] * takes_graph, "--help"])
    assert status == 0, text
    return options(text)


@each_page
def test_the_commands_and_options_in_the_text_exist(page):
    known = set().union(*map(offered, _COMMANDS), *(offered("run", name) for name in shipped()))
    known |= options("".join(path.read_text() for path in ROOT.glob("tools/*.py")))
    graphs = "".join(code for kind, code in FENCE.findall(page.read_text()) if kind == "yaml")
    known |= {f"--{word.replace('_', '-')}" for word in re.findall(r"\w+", graphs)}
    for span in spans(prose(page)):
        if match := re.match(r"kafflow ([a-z]+) ?(\S*)", span):
            if match[1] not in ("filter", "graph"):  # the names of two file formats
                graph = match[2] if match[2] in shipped() else "demo"
                assert options(span) <= offered(match[1], graph), span
        elif span.startswith("--"):
            assert options(span) <= known, span


def messages():
    """All text in the source, with … for what is filled in."""
    for path in [*ROOT.glob("kafflow/**/*.py"), *ROOT.glob("blocks/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.JoinedStr):
                yield "".join(p.value if isinstance(p, ast.Constant) else "…" for p in node.values)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value


def test_troubleshooting_quotes_real_messages():
    source, page = "\n".join(messages()), (ROOT / "docs/troubleshooting.md").read_text()
    quoted = spans(" ".join(re.findall(r"(?m)^\| (`.*?) \| ", page)))
    assert len(quoted) > 50
    assert [message for message in quoted if message not in source] == []


def test_the_toolboxs_names_lead_to_real_settings():
    page = (ROOT / "docs/from-kafbox.md").read_text()
    rows = re.findall(r"(?m)^\| `\w+`.* \| `(\w+).* \| (.*→.*)", page)
    assert len(rows) > 20
    for name, renamed in rows:
        # LMS shares a row with NLMS.
        settings = getattr(kf, "NLMS" if name == "LMS" else name).model_fields
        assert set(re.findall(r"→ `(\w+)`", renamed)) <= settings.keys(), name


def test_the_reference_is_current():
    assert (ROOT / "docs/reference.md").read_text() == reference.manual() + "\n"


@cache
def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)\)", (ROOT / "README.md").read_text()))
    assert listed == {page.name for page in PAGES[1:]}


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"(?m)^.*\.venv/bin/pytest.*$", (ROOT / "README.md").read_text())
    assert command in (ROOT / ".ci/run").read_text()
