import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import kafflow as kf
from tests.helpers import CLASSES, FILTERS, make, system

SAVED = Path(__file__).parent / "saved"


@pytest.fixture
def saved(folder, rng):
    model = make("krlst")
    model.run(*system(rng))
    model.save("filter.kf")
    return dict(np.load("filter.kf"))


@pytest.mark.parametrize("path", sorted(SAVED.glob("*/*.kf")), ids=lambda path: str(path)[-20:])
def test_every_released_format_still_opens(path):
    """Each file is a small filter after the first 100 samples of this series."""
    t = np.arange(200)
    x, y = np.c_[np.sin(t), np.cos(0.3 * t)], np.sin(t) ** 3
    expected = np.loadtxt(path.with_suffix(".txt"))
    assert kf.load(path).run(x[100:], y[100:]) == pytest.approx(expected, abs=1e-7)


def test_every_filter_has_a_saved_sample():
    assert {path.stem for path in SAVED.glob("*/*.kf")} == set(FILTERS)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"models.0.dictionary.size": np.array(10**6)}, "size is out of range"),
        ({"models.0.dictionary.size": np.array(3)}, "contradict"),
        ({"models.0.inverse.slots": np.full(41, 99, np.uint64)}, "slots is out of range"),
        ({"models.0.means": np.zeros(3)}, "wrong shape"),
        ({"models.0.means": np.array([print], object)}, "pickle"),
        ({"header": np.array("{")}, "cannot be loaded"),
    ],
)
def test_a_damaged_file_is_refused(saved, damage, message):
    np.savez("damaged.npz", **(saved | damage))
    with pytest.raises(kf.DataError, match=message):
        kf.load("damaged.npz")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "version 99; upgrade kafflow"),
        ({"format": "kafflow graph state"}, "holds a kafflow graph state"),
        ({"settings": {"type": "os"}}, "'os' is unknown"),
        ({"data": [-1, 1, False, True]}, "not counts"),
    ],
)
def test_a_foreign_header_is_refused(saved, change, message):
    header = json.dumps(json.loads(str(saved["header"])) | change)
    np.savez("other.npz", **(saved | {"header": np.array(header)}))
    with pytest.raises(kf.DataError, match=message):
        kf.load("other.npz")


@pytest.mark.parametrize("share", [0, 0.5, 0.99])
def test_a_cut_off_file_is_refused(saved, share):
    whole = Path("filter.kf").read_bytes()
    Path("filter.kf").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(kf.DataError, match=r"filter\.kf cannot be loaded"):
        kf.load("filter.kf")


@pytest.mark.parametrize("name", [name for name in FILTERS if CLASSES[name].shares_loop])
def test_a_wild_integer_is_refused_or_is_no_index(name, folder, rng):
    arrays, (x, y) = dict(np.load(SAVED / f"1/{name}.kf")), system(rng, 50)
    for key in (key for key, array in arrays.items() if array.dtype.kind == "i" and "entry" in key):
        for wild in (-(2**40), 2**40):
            np.savez("wild.npz", **(arrays | {key: np.full_like(arrays[key], wild)}))
            with suppress(kf.DataError):
                assert np.isfinite(kf.load("wild.npz").run(x, y)).all()
