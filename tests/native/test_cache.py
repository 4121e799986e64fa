import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import kafflow as kf
from kafflow.native.compiler import watch_compiling
from tests.helpers import python, system

PROBE = """
import kafflow as kf
from kafflow.native.compiler import watch_compiling
compiled = []
with watch_compiling(compiled.append):
    value = kf.Gaussian(width=1).gram([[0.0], [1.0]])[0, 1]
print(round(value, 4), bool(compiled))
"""


@pytest.fixture
def cache(folder, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(folder / "cache"))
    return folder / "cache"


def test_a_change_in_a_callee_is_never_served_stale(cache):
    shutil.copytree(Path(kf.__file__).parent, "kafflow")
    assert python(PROBE) == "0.6065 True"
    assert python(PROBE) == "0.6065 False"
    powers = Path("kafflow/native/exponentials.py")
    powers.write_text(powers.read_text().replace("return [1.0, *map", "return [1.5, *map"))
    assert python(PROBE) == "0.8565 True"


def test_a_damaged_cache_is_rebuilt(cache):
    python(PROBE)
    for path in cache.glob("*/*/*"):
        path.write_bytes(path.read_bytes()[:-100])
    assert python(PROBE) == "0.6065 True"
    assert python(PROBE) == "0.6065 False"


def test_it_runs_with_no_writable_cache(cache):
    cache.write_text("a file where the folder should be")
    assert python(PROBE) == "0.6065 True"


def test_numbas_own_settings_are_left_alone():
    code = (
        "import os, numba\n"
        "def settings():\n"
        "    return dict(os.environ), [v for k, v in vars(numba.config).items() if k.isupper()]\n"
        f"before = settings()\n{PROBE}\nprint(settings() == before)"
    )
    assert python(code).endswith("True")


def test_no_kind_of_array_compiles_anything_again(rng):
    x, y = system(rng)
    model = kf.QKLMS(kernel=kf.Gaussian(width=1))
    model.run(x, y)
    model.update(x[0], y[0])
    read_only = x.copy()
    read_only.flags.writeable = False
    unaligned = np.frombuffer(b"." + x.tobytes(), offset=1).reshape(x.shape)
    others = (read_only, unaligned, np.asfortranarray(x), x[::-1], x.astype(">f8"), x.tolist())
    compiled = []
    with watch_compiling(compiled.append):
        for inputs in (*others, x.astype(np.float32), x.astype(np.int16)):
            model.run(inputs, y)
            model.predict(inputs)
            for target in (1.0, 1, np.float32(1), None):
                model.update(inputs[0], target)
    assert compiled == []


def test_the_linter_bans_the_second_name_of_the_blocks():
    settings = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    assert "blocks" in settings["tool"]["ruff"]["lint"]["flake8-tidy-imports"]["banned-api"]


def test_only_kafflow_is_a_top_level_name(folder):
    done = subprocess.run([sys.executable, "-c", "import blocks"], capture_output=True)
    assert b"ModuleNotFoundError" in done.stderr


def test_pruning_deletes_only_unused_caches(cache):
    entry_name = f"kafflow.module.function-{'a' * 20}"
    unused = [f"{'0' * 20}/{entry_name}"]
    foreign = ["results/may.csv", ".git/HEAD", f"{'1' * 20}/may.csv", f"copy/{entry_name}"]
    for name in unused + foreign:
        (path := cache / "kafflow" / name).parent.mkdir(parents=True)
        path.touch()
        os.utime(path.parent, (0, 0))
    python(PROBE)
    assert [name for name in unused + foreign if (cache / "kafflow" / name).exists()] == foreign
