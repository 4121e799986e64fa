import copy
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import kernels as peer

import kafflow as kf
from kafflow.cli.main import main
from tests.helpers import CLASSES, KERNEL_FILTERS, system


def cauchy(u, v):
    square = 0.0
    for i in range(len(u)):
        square += (u[i] - v[i]) ** 2
    return 1 / (1 + square)


def periodic(u, v):
    one = peer.ExpSineSquared(0.8, 2.0)
    return np.prod([one(u[:, [i]], v[:, [i]]) for i in range(u.shape[1])], axis=0)


WIDTHS = [0.5, 1.0, 3.0]
FORMULAS = [
    (kf.Gaussian(width=1.7), lambda u, v: np.exp(-cdist(u, v, "sqeuclidean") / (2 * 1.7**2))),
    (kf.Laplacian(width=1.7), lambda u, v: np.exp(-cdist(u, v) / 1.7)),
    (kf.Polynomial(degree=3, offset=0.5), lambda u, v: (u @ v.T + 0.5) ** 3),
    (kf.Linear(), lambda u, v: u @ v.T),
    (kf.Sigmoid(slope=0.7, offset=0.2), lambda u, v: np.tanh(0.7 * u @ v.T + 0.2)),
    (kf.Multiquadric(width=4), lambda u, v: np.hypot(1, cdist(u, v) / 4)),
    (kf.InverseMultiquadric(width=2), lambda u, v: 1 / np.hypot(1, cdist(u, v) / 2)),
    *((kf.Matern(width=1.3, smoothness=nu), peer.Matern(1.3, nu=nu)) for nu in (0.5, 1.5, 2.5)),
    (kf.Periodic(period=2, width=0.8), periodic),
    (kf.Anisotropic(WIDTHS), peer.RBF(WIDTHS)),
    (kf.Anisotropic(WIDTHS, kernel="matern"), peer.Matern(WIDTHS, nu=2.5)),
    (kf.Gaussian(width=1) + 0.5 * kf.Linear(), peer.RBF(1) + 0.5 * peer.DotProduct(0)),
    (kf.Gaussian(width=2) * kf.Periodic(2, width=0.8), lambda *x: peer.RBF(2)(*x) * periodic(*x)),
    (kf.Custom(cauchy, assume_definite=True), lambda u, v: 1 / (1 + cdist(u, v) ** 2)),
]
each_kernel = pytest.mark.parametrize(
    ("kernel", "formula"), FORMULAS, ids=[kernel.type_name() for kernel, _ in FORMULAS]
)


@each_kernel
def test_the_gram_matrix_follows_the_formula(kernel, formula, rng):
    points, others = rng.normal(size=(21, 3)), rng.normal(size=(40, 3))
    assert kernel.gram(points) == pytest.approx(formula(points, points), rel=1e-13)
    assert kernel.gram(points, others) == pytest.approx(formula(points, others), rel=1e-13)
    assert kernel.gram(points[:0], others).shape == (0, 40)


@each_kernel
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_filter_predicts_its_weighted_sum_of_kernels(kernel, formula, dtype, rng):
    x, fresh = rng.normal(size=(2, 150, 3)) / 2
    for budget in 1, 15, 16, 17, 32, 33, 64, 100, 129:
        model = kf.KLMS(kernel=kernel, step_size=0.05, budget=budget, dtype=dtype)
        model.run(x, x[:, 0])
        expected = formula(fresh, model.centers) @ model.weights
        assert model.size == budget
        assert model.predict(fresh) == pytest.approx(expected, abs=50 * float(np.finfo(dtype).eps))
        assert np.array_equal(copy.deepcopy(model).run(fresh, x[:, 1]), model.run(fresh, x[:, 1]))


@each_kernel
def test_the_mercer_check_agrees_with_what_the_kernel_declares(kernel, formula, rng):
    assert kernel.is_mercer(rng.normal(size=(60, 3))) == kernel.positive_definite


@each_kernel
def test_a_sliding_window_is_ridge_regression_or_refuses_the_kernel(kernel, formula, rng):
    if not kernel.positive_definite:
        for part in kf.SWKRLS, kf.KRLST, kf.KernelRidge, kf.KernelKalman:
            with pytest.raises(kf.UsageError, match="kernel must be positive definite"):
                part(kernel=kernel + kf.Linear())
        return
    x, y = rng.normal(size=(50, 3)), rng.normal(size=50)
    model = kf.SWKRLS(kernel=kernel, budget=15, regularization=0.1)
    model.run(x, y)
    weights = np.linalg.solve(formula(x[-15:], x[-15:]) + 0.1 * np.eye(15), y[-15:])
    assert model.predict(x) == pytest.approx(formula(x, x[-15:]) @ weights, abs=1e-6)


@pytest.mark.parametrize("name", KERNEL_FILTERS)
def test_every_filter_learns_the_same_from_a_kernel_that_compares_directly(name, rng):
    kind, (x, y) = CLASSES[name], system(rng, 150)
    if kind.needs_radial_kernel or kind.needs_gaussian_kernel:
        with pytest.raises(kf.UsageError, match="kernel must"):
            kind(kernel=kf.Anisotropic([0.5, 0.5]))
        return
    # A budget of 15 leaves no spare slot but the newcomer's.
    direct = kind(kernel=kf.Anisotropic([0.5, 0.5]), budget=15).run(x, y)
    assert direct == pytest.approx(kind(kernel=kf.Gaussian(0.5), budget=15).run(x, y), abs=1e-7)


@pytest.mark.parametrize("kernel", ["matern", "inverse_multiquadric"])
def test_a_radial_kernel_with_no_width_works_in_any_units(kernel, rng):
    x, y = system(rng)
    errors = kf.KLMS(kernel=kernel).run(1e4 * x, y) - y
    assert errors[-200:].std() < 0.2 * y.std()


def test_only_gradient_filters_take_an_indefinite_kernel():
    takers = {name for name in KERNEL_FILTERS if not CLASSES[name].needs_positive_definite}
    assert takers == {"klms", "qklms", "kmc", "qkmc", "knlms", "kap", "norma", "fobos_klms"}


@pytest.mark.parametrize("kernel", [kernel for kernel, _ in FORMULAS[4:-1]])
def test_a_saved_filter_keeps_its_kernel(kernel, folder, rng):
    x, model = rng.normal(size=(30, 3)), kf.KLMS(kernel=kernel, step_size=0.05)
    model.run(x, x[:, 0])
    model.save("model.kf")
    assert np.array_equal(kf.load("model.kf").predict(x), model.predict(x))


@given(st.lists(st.text("abc", max_size=9), min_size=1, max_size=20), st.integers(1, 4))
def test_the_spectrum_kernel_counts_common_substrings(texts, length):
    kernel = kf.Spectrum(length, padding=0)
    counts = [Counter(t[i : i + length] for i in range(len(t) - length + 1)) for t in texts]
    expected = [[sum(u[word] * v[word] for word in u) for v in counts] for u in counts]
    assert kernel.gram(kernel.encode(texts, 9)).tolist() == expected


def test_a_spectrum_filter_finds_a_motif_wherever_it_lies(rng):
    texts = ["".join(rng.choice(list("acgt"), 12)) for _ in range(300)]
    kernel, counts = kf.Spectrum(2), np.array([text.count("ac") for text in texts])
    predictions = kf.SWKRLS(kernel=kernel, budget=100).run(kernel.encode(texts), counts)
    assert predictions[-100:] == pytest.approx(counts[-100:], abs=0.05)


@given(st.integers(1, 4), st.integers(1, 5), st.sampled_from([0, 0.5, 2]))
def test_polynomial_features_have_the_kernel_as_their_inner_product(inputs, degree, offset):
    points = np.random.default_rng(0).normal(size=(6, inputs))
    features = kf.Polynomial(degree=degree, offset=offset).features(points)
    assert features @ features.T == pytest.approx((points @ points.T + offset) ** degree)


def test_two_functions_of_one_name_stay_apart():
    kernels = kf.Custom(lambda u, v: u[0] * v[0]), kf.Custom(lambda u, v: u[0] - v[0])
    assert [kernel.gram([3], [2]).item() for kernel in kernels] == [6, 1]
    assert [kernel.is_mercer([1, 2, 3]) for kernel in kernels] == [True, False]


def test_a_saved_filter_never_brings_its_function_along(folder):
    model = kf.KLMS(kernel=kf.Custom(cauchy))
    model.run([0.0, 1.0], [1.0, 2.0])
    model.save("model.kf")
    with pytest.raises(kf.DataError, match="never imported"):
        kf.load("model.kf")
    with pytest.raises(kf.DataError, match="another kernel"):
        kf.load("model.kf", kernel=kf.Linear())
    assert kf.load("model.kf", kernel=kf.Custom(cauchy)).predict([0.5]) == model.predict([0.5])


def test_a_graph_imports_a_kernel_only_with_leave(folder, capsys):
    np.save("x.npy", np.ones(4))
    Path("own_kernel.py").write_text("open('imported', 'w').close()\nk = lambda u, v: u[0] * v[0]")
    Path("graph.yaml").write_text("""
blocks:
  x: {type: array_source, path: x.npy}
  model:
    type: kaf
    input: x
    target: x
    filter: {type: klms, kernel: {type: custom, function: !python "own_kernel:k"}}
  out: {type: array_sink, input: model, path: out.npy}
""")
    assert main(["check", "graph.yaml"]) == 2
    assert "--allow-python" in capsys.readouterr().err
    assert not Path("imported").exists()
    assert main(["check", "graph.yaml", "--allow-python"]) == 0


@pytest.mark.parametrize("width", [0, -1, np.nan, np.inf, 1e-200, "wide", True])
def test_a_width_that_cannot_work_is_refused(width):
    with pytest.raises(kf.UsageError, match="Gaussian: width must be"):
        kf.Gaussian(width=width)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: kf.Matern(smoothness=2), "smoothness must be 0.5, 1.5 or 2.5"),
        (lambda: kf.Gaussian() + kf.Linear(), "gaussian has none"),
        (lambda: -1 * kf.Linear(), "weights.0 must be above 0"),
        (lambda: kf.Sum([kf.Linear()], weights=[1, 2]), "as many weights"),
        (lambda: kf.Anisotropic([1], kernel="linear"), "must fall with distance"),
        (lambda: kf.KLMS(kernel=kf.Anisotropic([1, 2])).update([1], 1), "2 widths, but sees 1"),
        (lambda: kf.Spectrum(3).gram([[1, 2]]), "length is 3"),
        (lambda: kf.Spectrum().encode(["abc", "a"]), "padding"),
        (lambda: kf.Custom(lambda u, v: np.sum(u - v)).gram([1]), "cannot be compiled"),
        (lambda: kf.KRLS(kernel=kf.Custom(cauchy)), "assume_definite"),
        (lambda: kf.Linear().gram([1j]), "real numbers"),
        (lambda: kf.Linear().gram([[1, 2]], [[1]]), "2 inputs, but others 1"),
        (lambda: kf.Polynomial(degree=20).features(np.ones((1, 50))), "features; the most"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(kf.UsageError, match=message):
        mistake()


def test_a_far_or_missing_point_spoils_no_other_entry_of_the_gram_matrix():
    gram = kf.Laplacian(width=1.0).gram([0.1, 0.1, 1.1, 1e9, np.nan])
    assert gram[0, :4] == pytest.approx([1, 1, np.exp(-1), 0], abs=1e-14)
