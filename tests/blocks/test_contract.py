"""The promises that every block keeps. A new block needs a case, or the first test fails."""

import numpy as np
import pytest
import soundfile

from kafflow import catalog
from kafflow.testing import CHECKS, RATE, Case, noise
from tests.blocks.cases import gathered

PROCESSORS, SOURCES, SINKS, AHEAD, HELD_BACK, ELSEWHERE = map(
    gathered, ("PROCESSORS", "SOURCES", "SINKS", "AHEAD", "HELD_BACK", "ELSEWHERE")
)
CASES = PROCESSORS | SOURCES | SINKS
# These are the graph's own ends, or are gone before it runs.
STRUCTURAL = {"inlet", "outlet", "expect", "subgraph"}


def test_every_block_has_a_case():
    covered = {case.split()[0] for case in CASES} | STRUCTURAL | set(ELSEWHERE)
    assert covered == set(catalog.names("kafflow.blocks"))


@pytest.fixture(autouse=True)
def files(folder):
    clean = np.nan_to_num(noise()[:, :2])
    np.save("in.npy", clean)
    soundfile.write("in.wav", clean, RATE, "FLOAT")
    np.savetxt("in.csv", clean, delimiter=",", header="p,q", comments="")


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("case", CASES)
def test_it_keeps_the_promise(case, check):
    kind = case.split()[0]
    settings = {"type": kind, **CASES[case]}
    check(Case(settings, ahead=AHEAD.get(case, {}), held_back=HELD_BACK.get(kind, 0)))
