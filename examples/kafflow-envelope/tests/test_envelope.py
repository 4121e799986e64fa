import pytest

from kafflow.testing import CHECKS, Case

CASES = {
    "envelope": Case({"type": "envelope", "input": "a", "release_ms": 5}),
    "sign_lms": Case({"type": "kaf", "input": "a", "target": "b", "filter": "sign_lms"}),
}


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("name", CASES)
def test_it_keeps_the_promise(name, check):
    check(CASES[name])
