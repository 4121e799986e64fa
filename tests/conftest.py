import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

# A first example may compile, so there is no deadline.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]


def lacking(reason):
    (pytest.fail if os.environ.get("KAFFLOW_NO_SKIPS") else pytest.skip)(reason)


@pytest.fixture(autouse=True)
def runtime_folder():
    """A place of its own for each test's control sockets. A socket's path must be short."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("KAFFLOW_RUNTIME_DIR", folder)
        yield Path(folder)


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("KAFFLOW_DATA", ROOT.parent / "shared" / "data")).resolve()
    if not folder.is_dir():
        lacking(f"no evaluation data in {folder}; set KAFFLOW_DATA")
    return folder


@pytest.fixture(scope="session")
def program():
    return lambda name: shutil.which(name) or lacking(f"the program {name} is not installed")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
