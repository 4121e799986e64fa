import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import kafflow as kf
from kafflow.native import aligned_zeros, compiled
from kafflow.native.exponentials import exp2
from kafflow.native.rows import (
    add_scaled,
    all_finite,
    dot,
    index_mask,
    padded_argmin,
    padded_length,
)
from kafflow.native.vectors import WIDE, lanes, load, store, zeros
from tests.helpers import python, system

both_precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@compiled
def powers_of_two(values, results):
    like = zeros(values, WIDE)
    for i in range(0, len(values), lanes(like)):
        store(results, i, exp2(load(values, i, like)))


@both_precisions
def test_exp2_is_within_five_units_in_the_last_place(dtype, rng):
    values = np.r_[rng.uniform(-1, 1, 2**15), rng.uniform(-120, 100, 2**15)].astype(dtype)
    results = np.empty_like(values)
    powers_of_two(values, results)
    exact = np.exp2(values.astype(np.longdouble))
    assert np.max(np.abs(results - exact) / np.spacing(results)) <= 5


@both_precisions
def test_exp2_is_exact_at_zero_and_vanishes_far_away(dtype):
    values = np.resize(np.array([0, -2000, -np.inf, -1e30], dtype), 32)
    results = np.empty_like(values)
    powers_of_two(values, results)
    assert results[:4].tolist() == [1, 0, 0, 0]


@both_precisions
def test_row_operations_match_numpy_at_every_length(dtype, rng):
    for length in range(1, 80):
        x, y = rng.normal(size=(2, length)).astype(dtype)
        assert dot(x, y) == pytest.approx(x @ y, abs=100 * float(np.finfo(dtype).eps))
        expected = y + dtype(0.5) * x
        add_scaled(y, 0.5, x, length)
        assert np.array_equal(y, expected)


@both_precisions
@given(values=arrays(float, st.integers(1, 200), elements=st.integers(0, 6)))
def test_argmin_finds_the_first_of_equals(dtype, values):
    row = aligned_zeros(padded_length(len(values), dtype), dtype)
    row[:] = np.inf
    row[: len(values)] = values
    assert padded_argmin(row, len(values), index_mask(len(row))) == np.argmin(values)


@given(arrays(float, st.integers(0, 70), elements=st.floats()))
def test_nan_and_infinity_are_seen_by_compiled_code(values):
    assert all_finite(values.copy()) == np.isfinite(values).all()


def test_the_narrowest_processor_gives_the_same_answers(rng, folder, monkeypatch):
    x, y = system(rng)
    np.savez("data.npz", x=x, y=y)
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    python(
        "import numpy as np, kafflow as kf; d = np.load('data.npz')\n"
        "np.save('out.npy', kf.KRLST(kernel=kf.Gaussian(1), budget=20).run(d['x'], d['y']))"
    )
    expected = kf.KRLST(kernel=kf.Gaussian(1), budget=20).run(x, y)
    assert np.load("out.npy") == pytest.approx(expected, abs=1e-8)


LOWER_FOR_ARM = """
import re, numpy as np, kafflow as kf
from llvmlite import binding
from kafflow.filters.parts.runner import Runner
kf.QKLMS(kernel=kf.Gaussian(1), dtype="float32").update([0.0], 0.0)
code = re.sub(r"(?m)^target .*", "", *Runner.step._native.inspect_llvm().values())
binding.initialize_all_targets()
binding.initialize_all_asmprinters()
module = binding.parse_assembly(code)
module.triple = "aarch64-linux-gnu"
machine = binding.Target.from_triple(module.triple).create_target_machine(cpu="cortex-a72")
print(len(re.findall(r"fmla\\s+v\\d+\\.4s", machine.emit_assembly(module))))
"""


def test_the_vector_code_lowers_to_neon(folder, monkeypatch):
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(folder))
    assert int(python(LOWER_FOR_ARM)) > 50
