"""Install the last commit as strangers would, outside the checkout, and use it.

    python -m tools.check_install [--python PATH] [--newest-python PATH] [CHECK ...]

It needs git, uv and a package index, and takes many minutes, as it compiles from nothing.
"""

import argparse
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
NOBODY = 65534
TRACK = ("--input", "log.csv", "--out", "out.csv", "--width", "2")

# A use of each extra: Python code, or the arguments of a command.
USES = {
    "design": "import kafflow as kf; kf.design.SparsePrior(1).fit([0, 1, 2], [0, 1, 0])",
    "fleet": ["fleet", "track", "--input", "*.csv", "--out", "many/", "--width", "1"],
    "metrics": ["run", "track", *TRACK, "--metrics", "19464"],
    "mqtt": ["check", "mqtt.yaml"],
    "report": ["run", "track", *TRACK, "--report", "report.html"],
    "river": "import kafflow.adapters.river",
    "serial": ["check", "serial.yaml"],
    "sigmf": ["check", "sigmf.yaml"],
    "sklearn": "import kafflow.adapters.sklearn",
}
FOR_DEVELOPERS = {"all", "benchmark", "dev", "test"}
GRAPHS = {
    "mqtt.yaml": "blocks: {x: {type: mqtt_source, broker: localhost, topic: a, columns: {x: x}}}",
    "serial.yaml": "blocks: {x: {type: serial_source, port: none, columns: {x: x}}}",
    "sigmf.yaml": "blocks: {x: {type: sigmf_source, path: x.sigmf-meta}}",
    "x.sigmf-meta": "{}",
    "x.sigmf-data": "",
}
# Between them they use every dependency, and they compile little.
TESTS = [
    "tests/adapters/test_estimators.py::test_a_grid_search_reaches_the_filters_settings",
    "tests/adapters/test_estimators.py::test_a_river_pipeline_learns",
    "tests/blocks/test_audio_files.py::test_a_cut_off_file_gives_what_decodes_and_says_so",
    "tests/comms/test_captures.py",
    "tests/design/test_initialization.py::test_the_draws_spread_as_the_noise_dictates",
    "tests/fleet/test_fleet.py::test_each_file_gets_its_own_output",
    "tests/graph/test_checking.py",
    "tests/graph/test_schema.py",
    "tests/messages/test_mqtt.py::test_topics_are_keys_and_bad_messages_are_counted",
    "tests/messages/test_serial.py::test_it_reads_on_past_noise_and_an_unplugged_cable",
    "tests/net/test_security.py",
    "tests/tables/test_times.py",
    "tests/tables/test_writing.py",
    "tests/test_plugins.py::test_a_plugins_code_is_cached_but_never_stale",
    "tests/view/test_metrics.py",
]
TEST_TOOLS = [
    "hypothesis",
    "jsonschema",
    "pandas",
    "playwright",
    "psutil",
    "pytest",
    "setuptools>=77",
]


class CheckError(Exception):
    """What a check found wrong."""


def require(holds: object, message: str) -> None:
    """Fail the check unless something holds."""
    if not holds:
        raise CheckError(message)


def call(*command: object, succeeds: bool = True, **options: object) -> str:
    """All that a command prints."""
    words = list(map(str, command))
    done = subprocess.run(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    require((done.returncode == 0) == succeeds, f"{shlex.join(words)}\n{done.stdout}")
    return done.stdout


@dataclass
class Environment:
    """A virtual environment, with a home and a working directory of its own."""

    folder: Path
    home: Path
    user: int | None = None

    @property
    def python(self) -> Path:
        """Its interpreter."""
        return self.folder / "bin/python"

    def install(self, *arguments: object) -> None:
        """Install with uv, which can also pick the oldest versions."""
        call("uv", "pip", "install", "--python", self.python, *arguments)

    def new_directory(self) -> Path:
        """A working directory with a log and some graphs in it."""
        work = Path(tempfile.mkdtemp(dir=self.folder.parent))
        work.chmod(0o777)
        rows = (f"{math.sin(t * t)},{math.tanh(2 * math.sin(t * t))}" for t in range(500))
        for name, text in {**GRAPHS, "log.csv": "\n".join(["u,y", *rows])}.items():
            (work / name).write_text(text)
        return work

    def run(self, work: Path, *command: object, succeeds: bool = True) -> str:
        """Run one of its programs, with none of this process's settings."""
        settings = {"HOME": str(self.home), "PATH": f"{self.folder}/bin:{os.defpath}:/usr/sbin"}
        user = {"user": self.user, "group": self.user, "extra_groups": []} if self.user else {}
        return call(*command, succeeds=succeeds, cwd=work, env=settings, **user)

    def use(self, *options: str) -> None:
        """Run the demo, and a shipped graph with some options."""
        work = self.new_directory()
        self.run(work, "kafflow", "demo")
        require(list(work.glob("kafflow-demo/*.wav")), "the demo wrote no audio")
        self.run(work, "kafflow", "run", "track", *TRACK, *options)
        errors = [float(row.split(",")[1]) for row in (work / "out.csv").read_text().split()[1:]]
        require(
            len(errors) == 500 and sum(e * e for e in errors[-100:]) < 5, "track learnt nothing"
        )

    def top_level_names(self) -> set[str]:
        """What kafflow put in site-packages."""
        code = "import importlib.metadata as m; print(*{f.parts[0] for f in m.files('kafflow')})"
        names = self.run(self.folder, "python", "-c", code).split()
        return {name for name in names if name != ".." and not name.endswith(".dist-info")}


class Checks:
    """Each public method is a check. They share what they build."""

    def __init__(self, folder: Path, python: str, newest_python: str | None) -> None:
        self._folder, self._python, self._newest_python = folder, python, newest_python
        self._source = folder / "source"
        call("git", "clone", "--quiet", ROOT, self._source)
        # The wheel is built from the sdist, so a file that the sdist lacks is missed in both.
        call("uv", "build", "--out-dir", folder, self._source)
        (self._wheel,), (self._sdist,) = folder.glob("*.whl"), folder.glob("*.tar.gz")

    def _environment(self, name: str, python: str | None = None) -> Environment:
        call(python or self._python, "-m", "venv", self._folder / name)
        # One home for all, so that the same code with the same libraries compiles once.
        (home := self._folder / "home").mkdir(exist_ok=True)
        return Environment(self._folder / name, home)

    def _with_pip(self, name: str, package: object) -> Environment:
        environment = self._environment(name)
        call(environment.python, "-m", "pip", "install", "--no-compile", package)
        names = environment.top_level_names()
        require(names == {"kafflow"}, f"it installs {', '.join(sorted(names))}")
        return environment

    @cached_property
    def _bare(self) -> Environment:
        return self._with_pip("wheel", self._wheel)

    def wheel(self) -> None:
        """From a wheel."""
        self._bare.use()

    def sdist(self) -> None:
        """From a source distribution."""
        self._with_pip("sdist", self._sdist).use()

    def git(self) -> None:
        """From a git URL."""
        self._with_pip("git", f"git+{self._source.as_uri()}").use()

    def read_only(self) -> None:
        """With nowhere to write but the working directory. No permission binds root."""
        (home := self._folder / "read-only-home").mkdir(mode=0o555)
        environment = Environment(self._bare.folder, home, NOBODY if os.getuid() == 0 else None)
        call("chmod", "-R", "a+rX,a-w", environment.folder)
        try:
            for place in home, environment.folder:
                environment.run(home, "touch", place / "file", succeeds=False)
            environment.use()
        finally:
            call("chmod", "-R", "u+w", environment.folder)

    def types(self) -> None:
        """A user's type checker sees kafflow's types."""
        shutil.copy(self._source / "tests/typed_use.py", work := self._bare.new_directory())
        mypy = (sys.executable, "-I", "-m", "mypy", "--python-executable", self._bare.python)
        self._bare.run(work, *mypy, "--strict", "typed_use.py")

    def extras(self) -> None:
        """Each missing extra names a command that installs it, from any folder."""
        project = tomllib.loads((self._source / "pyproject.toml").read_text())["project"]
        work, extras = self._bare.new_directory(), project["optional-dependencies"]
        for extra in sorted(extras.keys() - FOR_DEVELOPERS):
            require(use := USES.get(extra), f"add a use of the extra {extra} to this tool")
            command = ("python", "-c", use) if isinstance(use, str) else ("kafflow", *use)
            told = self._bare.run(work, *command, succeeds=False)
            require(isinstance(use, str) or "Traceback" not in told, told)
            named = re.findall(r'"([^"]+)"', told.partition("run: pip install")[2].split(" (")[0])
            wanted = set(map(Requirement, extras[extra]))
            require(set(map(Requirement, named)) == wanted, f"for {extra}: {told}")

    def oldest(self) -> None:
        """With the oldest version of each dependency that pyproject.toml allows."""
        environment = self._environment("oldest")
        bounds = ("-r", self._source / "pyproject.toml", "--extra", "all")
        environment.install("--resolution", "lowest-direct", "--only-binary", ":all:", *bounds)
        options = ("--quiet", "--exclude", "setuptools", "--python", environment.python)
        before = call("uv", "pip", "freeze", *options)
        (pins := self._folder / "oldest.txt").write_text(before)
        environment.install("--constraints", pins, self._wheel, *TEST_TOOLS)
        self._test(environment)

    def newest(self) -> None:
        """With the newest Python that Numba supports."""
        require(self._newest_python, "give --newest-python")
        environment = self._environment("newest", self._newest_python)
        environment.install(f"{self._wheel}[all]", *TEST_TOOLS)
        self._test(environment)

    def _test(self, environment: Environment) -> None:
        """Run some of the tests, in a copy that lacks kafflow's sources."""
        environment.use("--report", "report.html")
        work = environment.new_directory()
        for name in "docs", "examples", "tests":
            shutil.copytree(self._source / name, work / name)
        for name in "README.md", "pyproject.toml":
            shutil.copy(self._source / name, work)
        print(" ", environment.run(work, "pytest", "-q", *TESTS).splitlines()[-1])


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the checks, and say how each went."""
    names = [name for name in vars(Checks) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"of {', '.join(names)}")
    parser.add_argument(
        "--python", default=sys.executable, metavar="PATH", help="one that any user can run"
    )
    parser.add_argument("--newest-python", metavar="PATH", help="an interpreter, for `newest`")
    options, failed = parser.parse_args(arguments), False
    if unknown := set(options.checks).difference(names):
        parser.error(f"there is no check {unknown.pop()!r}")
    with tempfile.TemporaryDirectory(prefix="kafflow-install-") as folder:
        Path(folder).chmod(0o755)
        checks = Checks(Path(folder), options.python, options.newest_python)
        for name in options.checks or names:
            try:
                getattr(checks, name)()
                print(f"{name}: passed", flush=True)
            except CheckError as error:
                print(f"{name}: FAILED: {error}", flush=True)
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
