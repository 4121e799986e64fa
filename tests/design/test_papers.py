"""The published experiments, through `tools/reproduce_papers.py`."""

import subprocess
import sys

import pytest

from tests.conftest import ROOT


@pytest.mark.parametrize(
    ("experiments", "runs"),
    [
        (["richard2009_a", "richard2009_b"], 100),
        (["liu2010", "vanvaerenbergh2006", "vanvaerenbergh2012", "yukawa2012"], 10),
        (["fixed_series", "principe2015", "parreira2012", "castro2017"], 1),
    ],
)
def test_the_experiments_meet_their_tolerances(experiments, runs, data, tmp_path):
    tool = [sys.executable, ROOT / "tools/reproduce_papers.py", tmp_path, "--data", data]
    done = subprocess.run(
        [*tool, "--runs", str(runs), "--only", *experiments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    for name in experiments:
        assert "| met |" in (tmp_path / f"{name}.md").read_text("utf-8")
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
