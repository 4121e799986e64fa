"""Follows a page of the manual from top to bottom, in one folder, as a reader would.

A graph's first line is a comment with the command that runs it, or with only its file's name. In a
`console` block, commands start with `$`, and what stands under one must be what it prints.
"""

import doctest
import glob
import re
import shlex
import tempfile
import tomllib
import urllib.request
from argparse import ArgumentParser
from contextlib import ExitStack, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

import kafflow as kf
from kafflow.cli import running
from kafflow.cli.main import main
from kafflow.graph.planning.plan import plan
from kafflow.graph.reading.template import locate
from tests.net.peers import PATIENCE, until

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"(?ms)^```(\w*)\n(.*?)^```")
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]

# These would reach a device, a browser or a server that is not the test's own.
OUTSIDE_BLOCKS = re.compile(
    r"type: (audio_(input|output|duplex)|virtual_microphone|(gnuradio|mqtt|serial)_)"
)
OUTSIDE_COMMANDS = {"devices", "monitor"}
SYSTEM_PROGRAMS = {".", "loginctl", "pytest", "python3", "sudo", "systemctl"}
LINK_ADDRESS = re.compile(r"(?:tcp://[\w.*]+:)?\b(5[5-8]\d\d)\b")
ANY_ADDRESS = re.compile(r"tcp://|(listen|hub|connect_to|address)\W+\d")
METRICS_PORT = "9464"
SHORT_SEARCH = {"--trials": "6", "--workers": "1", "--max-us": "inf"}


def override_options(words, options):
    words = list(words)
    for option, value in options.items():
        if option in words:
            words[words.index(option) + 1] = value
        else:
            words += [option, value]
    return words


class ParsedError(Exception):
    """Ends a command once it has accepted its arguments."""


def call(arguments):
    """A command's status, and all that it prints."""
    with tempfile.TemporaryFile("w+") as file, redirect_stdout(file), redirect_stderr(file):
        try:
            status = main(arguments)
        except SystemExit as stop:
            status = stop.code
        file.seek(0)
        return status, file.read()


def accept(arguments):
    """Has the real command parse its arguments and check its graph, and stops it there."""
    parse_with_graph, parse_args = running.parse_with_graph, ArgumentParser.parse_args

    def check_graph(*given):
        template, values, _ = parse_with_graph(*given)
        plan(template.blocks(values), template.problems)
        raise ParsedError

    def check_options(parser, *given):
        options = parse_args(parser, *given)
        if parser.prog != "kafflow":
            raise ParsedError
        return options

    with (
        patch.object(running, "parse_with_graph", check_graph),
        patch.object(ArgumentParser, "parse_args", check_options),
        suppress(ParsedError),
    ):
        raise AssertionError(call(arguments))


def commands(language, code):
    """Each line of a shell block, with the output that is shown for it."""
    code = code.replace("\\\n", " ")
    if language == "console":
        return re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", code)
    return [(line, "") for line in code.splitlines()]


def has_the_words(shown, printed):
    """Numbers differ between processors, and notices of progress between runs."""
    printed = re.sub(r"(?m)^(Compiling|[\d,]+ (of [\d,]+ )?\w+$).*\n", "", printed)
    shown, printed = (re.sub(r"-?\d[\d,.]*(e[-+]\d+)?", "N", text) for text in (shown, printed))
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return doctest.OutputChecker().check_output(shown, printed, flags)


class Reader(ExitStack):
    """Every address in an example is replaced by a private one, so no stranger is ever called."""

    def __init__(self, sockets, port, spawn, fixture):
        super().__init__()
        self.sockets, self.port, self.spawn, self.fixture = sockets, str(port), spawn, fixture
        self.background = []

    def follow(self, page):
        for language, code in FENCE.findall(page.read_text()):
            if language == "python":
                exec(compile(code, page.name, "exec"), {"__name__": "example"})
            elif language == "yaml":
                self.graph(code)
            elif language in ("bash", "sh", "console"):
                for line, shown in commands(language, code):
                    self.shell(line, shown)
            else:
                assert language in ("ini", "json", "matlab", "mermaid", "toml"), code
        while self.background:
            self.kill()

    def private(self, text):
        text = LINK_ADDRESS.sub(rf"ipc://{self.sockets}/\1", text)
        assert not ANY_ADDRESS.search(text), text
        return text.replace(METRICS_PORT, self.port)

    def graph(self, code):
        heading = re.match(r"# ((?:kafflow \w+ )?([\w-]+\.yaml).*)", code)
        assert heading, f"its first line must be the command that runs it, or its name:\n{code}"
        Path(heading[2]).write_text(self.private(code))
        self.shell(heading[1] if heading[1] != heading[2] else f"kafflow check {heading[2]}")

    def shell(self, line, shown=""):
        for command in self.private(line).split("&&"):
            words = shlex.split(command.replace("~/", "./"), comments=True)
            while words and re.match(r"[A-Z_]+=", words[0]):
                del words[0]
            if words and (name := words[0].removeprefix(".venv/bin/")) not in SYSTEM_PROGRAMS:
                if name == "kafflow":
                    self.kafflow(words[1:], shown)
                else:
                    getattr(self, name)(*words[1:])

    def kafflow(self, words, shown):
        words = [match for word in words for match in sorted(glob.glob(word)) or [word]]
        in_background = words[-1] == "&" and words.pop()
        target = ">" in words and (words.pop(), words.pop())[0]
        if words[0] in OUTSIDE_COMMANDS or (
            words[0] == "run" and OUTSIDE_BLOCKS.search(locate(words[1]).read_text())
        ):
            return accept(words)
        if in_background:
            return self.start(words)
        status, printed = call(self.cheaper(words))
        # A transcript may show a refusal, and is then held to its words.
        assert status == 0 or (status == 2 and shown), (words, printed)
        assert not shown or has_the_words(shown, printed), (words, printed)
        if target:
            Path(target).write_text(printed)
        return None

    def cheaper(self, words):
        if words[0] == "fleet":
            if "--workers" in words:
                place = words.index("--workers")
                del words[place : place + 2]
            return [*words, "--scheduler", self.fixture("scheduler")]
        return override_options(words, SHORT_SEARCH) if words[0] == "tune" else words

    def start(self, words):
        self.background.append(process := self.spawn(*words))

        def is_running():
            assert process.poll() is None, process.log.read_text()
            with suppress(kf.KafflowError), kf.Remote(process.pid) as remote:
                return remote.describe()

        until(is_running)

    def kill(self, _last="$!"):
        (process := self.background.pop()).terminate()
        assert process.wait(PATIENCE) == 0, process.log.read_text()

    def curl(self, address):
        assert self.background
        assert address == f"http://127.0.0.1:{self.port}/metrics"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as answer:
            assert b"kafflow_samples_total" in answer.read()

    def mkdir(self, name):
        Path(name).mkdir()

    def pip(self, *words):
        for extras in re.findall(r"\[(.*?)\]", " ".join(words)):
            assert set(extras.split(",")) <= EXTRAS.keys()
        if "examples/kafflow-envelope" in words:
            self.fixture("site")

    def python(self, script, *words):
        """Benchmarks and evaluations take minutes, and other people's data, so they are not run."""
        if script == "-m":
            script = f"{words[0].replace('.', '/')}.py"
        source = (ROOT / script).read_text()
        assert [word for word in words if word[:2] == "--" and f'"{word}"' not in source] == []
