import pytest

import kafflow as kf
from tests.typed_use import MISTAKES
from tools.write_stubs import STUBS, stub


@pytest.mark.parametrize("path", STUBS, ids=lambda path: path.parent.name)
def test_the_stubs_are_current(path):
    assert path.read_text() == stub(STUBS[path]), "run: python -m tools.write_stubs"


@pytest.mark.parametrize("mistake", MISTAKES, ids=range(len(MISTAKES)))
def test_what_the_type_checker_refuses_is_refused_at_run_time_too(mistake):
    with pytest.raises((kf.UsageError, AttributeError)):
        mistake()
