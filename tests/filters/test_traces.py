"""Every trace of the Kernel Adaptive Filtering Toolbox, through `tools/replay_traces.py`."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

from tests.filters import textbook
from tests.helpers import decibels, taps
from tools import replay_traces
from tools.replay_traces import read_table

KERNELS = {"gauss": 0.8, "laplace": 0.9, "poly": [3, 0.5], "linear": 0}
KAPSM = {"M": 20, "Q": 20, "mu": 0.9, "Delta": math.inf, "loss_param": 0.2}
EXKRLS = {"alphaf": 1, "beta": 0.9, "lambda": 1e4, "q": 0, "M": None}
L2 = {"eta": 0.7, "eps": 0.1, "convex": 0.9, "dictmax": 25, "plat": 0.05, "s": 4, "rho": 0.02}
# Parameters unlike those of the traces, each with the kernels to try.
OTHER_CASES = [
    ("nlms", {"mu": 1.2, "eps": 0}, ()),
    ("rls", {"lambda": 0.9, "c": 2}, ()),
    ("qklms", {"eta": 0.05, "epsu": 0.4}, KERNELS),
    ("norma", {"eta": 0.05, "lambda": 0.4, "tau": 7}, KERNELS),
    ("knlms", {"eta": 1.1, "mu0": 0.7, "eps": 0}, KERNELS),
    ("kap", {"eta": 0.6, "mu0": 0.7, "eps": 0.2, "p": 3}, KERNELS),
    ("lkapa", {"eta": 0.02, "lambda": 0.3, "M": 1e9, "P": 3}, KERNELS),
    ("nlkapa", {"eta": 0.6, "lambda": 0, "eps": 0.3, "M": 120, "P": 3}, KERNELS),
    ("klms_csl1", {"eta": 0.2, "mu0": 0.8, "lambda": 0.01}, ("gauss", "laplace")),
    ("mknlms_cs", {"eta": 1, "delta": 0.8, "rho": 1, "kernelpars": [1, 0.4]}, ("gauss", "laplace")),
    ("phypass", {"mu": 0.05, "sigma": 0.8, "p": 2, "s": 5}, ("gauss", "laplace")),
    *(("kapsm", KAPSM | {"loss": loss}, KERNELS) for loss in ("l2", "l1", "huber")),
    ("L2_s", L2 | {"kernelpars": [0.9, 0.4], "mu0": [0.8, 0.6], "largest": 0.3}, ("gauss",)),
    ("swkrls", {"c": 0.5, "M": 9}, KERNELS),
    ("fbkrls", {"lambda": 0.05, "M": 17}, KERNELS),
    *(("krls", {"nu": threshold, "M": 12}, KERNELS) for threshold in (0.05, 1e3)),
    ("exkrls", EXKRLS, KERNELS),
    ("exkrls", EXKRLS | {"alphaf": 0.98, "lambda": 0.1, "q": 0.05, "beta": 0.99}, KERNELS),
    ("krlst", {"lambda": 0.97, "sn2": 0.05, "M": 12, "jitter": 1e-3}, KERNELS),
]


@pytest.fixture(scope="module")
def replayed(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("replayed")
    assert replay_traces.main([str(data / "traces"), str(folder)]) == 0
    return folder


@pytest.mark.parametrize("index", range(40))
def test_the_case_passes_its_check(index, data, replayed):
    case = json.loads((data / "traces/cases.json").read_text())["cases"][index]
    rows = case["rows_to_compare"]
    ours, theirs = (read_table(each / case["file"])[:rows] for each in (replayed, data / "traces"))
    assert (replayed / case["file"]).read_text().startswith("prediction,size\n")
    if case["check"] == "exact":
        assert ours[:, 0] == pytest.approx(theirs[:, 0], abs=case["atol"], rel=0), case["id"]
        assert np.array_equal(ours[:, 1], theirs[:, 1]), case["id"]
    else:
        y = read_table(data / "traces/input.csv")[:rows, -1]
        found, wanted = (decibels((each[:, 0] - y)[rows // 2 :]) for each in (ours, theirs))
        assert found <= wanted + 1, case["id"]


@pytest.fixture
def series(folder, rng):
    x = taps(0.5 * rng.normal(size=120), 3)
    y = np.tanh(x @ [1, -0.7, 0.4]) + 0.05 * rng.normal(size=120)
    np.savetxt("input.csv", np.c_[x, y], "%.17g", ",", header="x0,x1,x2,y", comments="")
    return x, y


@pytest.mark.parametrize(("algorithm", "parameters", "kernels"), OTHER_CASES)
def test_other_parameters_give_the_textbook_recursion(algorithm, parameters, kernels, series):
    for kernel in [{"kerneltype": each, "kernelpar": KERNELS[each]} for each in kernels] or [{}]:
        case = {"algorithm": algorithm, "parameters": parameters | kernel}
        expected = list(getattr(textbook, algorithm.lower())(*series, case["parameters"]))
        found = replay_traces.replay(case, Path())
        assert found == pytest.approx(np.array(expected), abs=1e-9, rel=0), kernel


def test_a_bad_case_is_named_and_the_others_are_replayed(series, capsys):
    good = {"algorithm": "lms", "file": "lms.csv", "parameters": {"mu": 0.1}}
    mistakes = {"algorithm": "lsm"}, {"parameters": {}}, {"parameters": {"mu": -1}}
    cases = [good | each for each in (*mistakes, {"file": "../input.csv"}, {})]
    Path("cases.json").write_text(json.dumps({"cases": cases}))
    assert replay_traces.main([".", "out"]) == 1
    told = capsys.readouterr().err
    assert all(each in told for each in ("'lsm'", "lacks 'mu'", "above 0", "outside OUT"))
    assert len(read_table(Path("out/lms.csv"))) == 120


def test_the_traces_cannot_be_overwritten(folder, capsys):
    (folder / "cases.json").write_text("{}")
    with pytest.raises(SystemExit):
        replay_traces.main([".", str(folder)])
    assert "OUT must not be IN" in capsys.readouterr().err
