"""Filters, kernels and blocks that a script defines, with no entry point."""

import copy
import pickle
from pathlib import Path

import cloudpickle
import numpy as np
import pytest

import kafflow as kf
from kafflow.errors import CompilationError
from tests.helpers import python, system, through

EXAMPLE = Path(__file__).parents[2] / "examples/kafflow-envelope/kafflow_envelope"


def define(name, old="", new=""):
    """Run an example's source as a script, and return its namespace."""
    source = (EXAMPLE / f"{name}.py").read_text()
    assert old in source
    path = Path(f"{name}.py").resolve()
    path.write_text(source.replace(old, new))
    namespace = {"__name__": "__main__"}
    exec(compile(path.read_text(), path, "exec"), namespace)
    return namespace


def test_a_scripts_filter_and_kernel_survive_every_kind_of_copy(rng, folder, monkeypatch):
    x, y = system(rng, 100)
    classes = define("sign_lms")["SignLMS"], define("cauchy")["Cauchy"]
    for each in classes:
        monkeypatch.setattr(f"__main__.{each.__name__}", each, raising=False)
    for model in classes[0](), kf.KLMS(kernel=classes[1](1.0)):
        model.run(x, y)
        model.save("model.kf")
        for other in copy.deepcopy(model), pickle.loads(pickle.dumps(model)), kf.load("model.kf"):
            assert type(other) is type(model)
            assert np.array_equal(other.predict(x), model.predict(x))


def test_a_scripts_filter_reaches_another_process(rng, folder):
    model = define("sign_lms")["SignLMS"]()
    model.run(*system(rng, 100))
    model.save("model.kf")
    Path("model.pickle").write_bytes(cloudpickle.dumps(model))
    output = python("""
import pickle, kafflow as kf
try:
    kf.load("model.kf")
except kf.DataError as error:
    print(error)
print(pickle.load(open("model.pickle", "rb")).update([1, 2], None))""")
    assert "'__main__.SignLMS' is unknown; define or import that class" in output
    assert float(output.splitlines()[-1]) == model.update([1, 2], None)


def test_a_filter_written_for_real_data_learns_complex_data(rng, folder):
    x = rng.normal(size=(2000, 6)).view(complex)
    y = x @ [1, 0.5j, 0.2]
    model = define("sign_lms", "takes_complex = False", "")["SignLMS"]()
    expected = model.fresh().run(x.view(float), y[:, np.newaxis].view(float))
    actual = model.run(x, y)
    assert np.array_equal(actual, expected.view(complex)[:, 0])
    assert np.mean(abs(actual - y)[1000:] ** 2) < 0.01


def test_a_redefined_filter_runs_its_new_code(folder):
    for sign, expected in ("+=", 0.01), ("-=", -0.01):
        model = define("sign_lms", "+=", sign)["SignLMS"]()
        model.update([1.0], 1.0)
        assert model.weights.tolist() == [expected]


def use_filter(namespace):
    namespace["SignLMS"]().update([1.0], 1.0)


def use_kernel(namespace):
    namespace["Cauchy"](1.0).gram([1.0])


def use_block(namespace):
    through({"type": "__main__.Envelope"}, [1.0], rate=8000)


@pytest.mark.parametrize(
    ("name", "old", "new", "cause", "use"),
    [
        ("sign_lms", "self.step_size * np", "self.rate * np", "attribute 'rate'", use_filter),
        ("sign_lms", "step * x[k]", "(step * x)[k]", "cannot create", use_filter),
        ("sign_lms", "step * x[k]", "np.zeros(3)[k]", "cannot create", use_filter),
        ("sign_lms", "step * x[k]", "step * x[k, 0]", "does not support getitem", use_filter),
        ("sign_lms", "@inlined\n    def learn", "def learn", "needs the decorator", use_filter),
        ("cauchy", "self.scale * values", "scale * values", "'scale' is not defined", use_kernel),
        ("envelope", "self.decay *", "open('x') *", "open", use_block),
    ],
)
def test_a_compilation_error_shows_the_users_line(name, old, new, cause, use, folder):
    namespace = define(name, old, new)
    with pytest.raises(CompilationError, match=cause) as caught:
        use(namespace)
    summary, location, source = str(caught.value).splitlines()
    assert len(summary) < 250
    assert f'{name}.py", line' in location
    assert new in source
