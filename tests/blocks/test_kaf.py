import numpy as np
import pytest

import kafflow as kf
from tests.helpers import FILTERS, decibels, make, system, taps


def learner(outputs=("prediction",), inputs=2, targets=1, dtype="float64", **settings):
    return kf.Graph(
        {
            "x": kf.blocks.Inlet(width=inputs, dtype=dtype),
            "y": kf.blocks.Inlet(width=targets, dtype=dtype),
            "model": {"type": "kaf", "input": "x", "target": "y", **settings},
            **{name: kf.blocks.Outlet(input=f"model.{name}") for name in outputs},
        }
    )


@pytest.mark.parametrize("name", FILTERS)
def test_the_block_is_the_python_filter(name, rng):
    x, y = system(rng)
    model, graph = make(name), learner(("prediction", "error"), filter=make(name))
    found, expected = graph.process(x=x, y=y), model.run(x, y)
    assert np.array_equal(found["prediction"], expected)
    assert np.array_equal(found["error"], y - expected)
    assert np.array_equal(graph["model"].filter().weights, model.weights)


def test_complex_streams_have_a_real_variance(rng):
    x, y = rng.normal(size=(2, 400)).view(complex)
    graph = learner(("prediction", "variance"), 1, 1, "complex128", filter=make("krlst"))
    found = graph.process(x=x, y=y)
    prediction, variance = make("krlst").run(x, y, return_variance=True)
    assert np.array_equal(found["prediction"], prediction)
    assert np.array_equal(found["variance"], variance, equal_nan=True)


def test_channels_are_independent_filters(rng):
    (x0, y0), (x1, y1) = system(rng), system(rng)
    x0[9] = np.nan
    graph = learner(inputs=4, targets=2, filter=make("krlst"), channels=2)
    found = graph.process(x=np.c_[x0, x1], y=np.c_[y0, -y1])
    expected = np.c_[make("krlst").run(x0, y0), make("krlst").run(x1, -y1)]
    assert np.array_equal(found, expected, equal_nan=True)


def test_it_goes_on_predicting_when_the_target_ends(rng):
    x, y = system(rng)
    graph, model = learner(filter=make("qklms")), make("qklms")
    found = np.r_[graph.process(x=x, y=y[:400]), graph.finish()]
    assert np.array_equal(found, np.r_[model.run(x[:400], y[:400]), model.predict(x[400:])])
    assert "model: target ended 200 samples early, and was then missing" in graph.summary().notes


@pytest.mark.parametrize("buffer", [1, 1024])
@pytest.mark.parametrize("endless", [kf.blocks.Signal("noise"), kf.blocks.Delay("model.error")])
def test_with_an_endless_input_it_lasts_as_long_as_its_target(endless, buffer):
    blocks = {
        "x": endless,
        "y": kf.blocks.Signal("noise", samples=1500),
        "model": kf.blocks.KAF(input="x", target="y", filter=kf.NLMS()),
        "out": kf.blocks.Outlet(input="model"),
    }
    assert len(kf.Graph(blocks, buffer=buffer).finish()) == 1500


def test_a_saved_filter_predicts_with_no_target(rng, folder):
    x, y = system(rng)
    graph = learner(filter=make("hybrid"), save="model.kf")
    graph.process(x=x, y=y)
    graph.finish()
    blocks = {"x": kf.blocks.Inlet(width=2), "model": kf.blocks.KAF(input="x", load="model.kf")}
    found = kf.Graph(blocks | {"y": kf.blocks.Outlet(input="model")}).process(x)
    model = make("hybrid")
    model.run(x, y)
    assert np.array_equal(found, model.predict(x))


def test_a_frozen_block_leaves_its_taught_filter_as_it_is(rng):
    x, y = system(rng)
    model = make("knlms")
    model.run(x, y)
    assert np.array_equal(learner(filter=model, frozen=True).process(x=x, y=-y), model.predict(x))


def test_the_summary_sets_the_error_beside_two_baselines(rng):
    x, y = system(rng)
    y += 1e6
    graph = learner(("error",), filter=make("nlms"))
    errors = graph.process(x=x, y=y)
    assert graph.summary().figures["model"] == pytest.approx(
        {
            "error_db": decibels(errors),
            "baseline_mean_db": decibels(y - y.mean()),
            "baseline_persistence_db": decibels(np.diff(y, prepend=y[0])),
        }
    )


def test_one_nan_costs_one_row_behind_a_delay_line(rng):
    u = rng.normal(size=500)
    y = taps(u, 8).sum(axis=1)
    u[200] = np.nan
    graph = kf.Graph(
        {
            "u": kf.blocks.Inlet(),
            "y": kf.blocks.Inlet(),
            "taps": kf.blocks.DelayEmbedding(input="u", length=8),
            "model": kf.blocks.KAF(input="taps", target="y", filter=kf.NLMS()),
            "out": kf.blocks.Outlet(input="model.error"),
        }
    )
    assert np.flatnonzero(np.isnan(graph.process(u=u, y=y))).tolist() == [200]
    assert "model: 1 rows had a missing input, and no prediction" in graph.summary().notes


def test_a_bad_width_reaches_the_summary(rng):
    x, y = system(rng)
    graph = learner(filter=make("qklms"))
    graph.process(x=1000 * x, y=y)
    assert "too small" in graph.summary().notes[0]


def test_divergence_names_the_block(rng):
    x, y = system(rng)
    with pytest.raises(kf.DivergenceError, match="block 'model': the filter diverged"):
        learner(filter=kf.LMS(step_size=100)).process(x=x, y=y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"outputs": ["variance"], "filter": kf.LMS()}, "LMS gives no variance"),
        ({"dtype": "complex64", "filter": kf.LMS(dtype="float32")}, "data are complex"),
        ({"channels": 2, "filter": kf.LMS()}, "target is 1 wide"),
        ({"target": None, "filter": kf.LMS()}, "target is required"),
        ({"filter": "rls", "load": "saved.kf"}, "give either filter or load"),
    ],
)
def test_what_cannot_work_is_refused_by_the_check(settings, message):
    with pytest.raises(kf.UsageError, match=message):
        learner(**settings)


def test_the_held_out_error_covers_only_the_rows_predicted_while_frozen(rng):
    x, y = system(rng)
    y[500] = np.nan
    graph = learner(("error",), filter=make("nlms"))
    training_errors = graph.process(x=x[:400], y=y[:400])
    assert "held_out_error_db" not in graph.summary().figures["model"]
    graph.freeze()
    held_out_errors = np.delete(graph.process(x=x[400:], y=y[400:]), 100)
    figures = graph.summary().figures["model"]
    assert figures["held_out_rows"] == 199
    assert figures["held_out_error_db"] == pytest.approx(decibels(held_out_errors))
    assert figures["training_error_db"] == pytest.approx(decibels(training_errors))


def test_a_saved_filter_remembers_its_rate_and_columns(rng, folder):
    def build_graph(rate, columns=("a", "b"), **settings):
        return kf.Graph(
            {
                "x": kf.blocks.Inlet(width=2, rate=rate, columns=columns),
                "y": kf.blocks.Inlet(rate=rate),
                "model": kf.blocks.KAF(input="x", target="y", **settings),
            }
        )

    x, y = system(rng)
    graph = build_graph(48000, filter="nlms", save="model.kf")
    graph.process(x=x, y=y)
    graph.finish()
    kf.load("model.kf").save("model.kf")
    with pytest.raises(kf.UsageError, match="trained at 48000 Hz, but input is at 44100 Hz"):
        build_graph(44100, load="model.kf")
    with pytest.raises(kf.UsageError, match=r"trained on the columns \['a', 'b'\]"):
        build_graph(48000, ("b", "a"), load="model.kf")
    build_graph(48000, ("c", "d"), load="model.kf")
    build_graph(None, load="model.kf")
    frozen = build_graph(44100, load="model.kf", any_rate=True, frozen=True)
    assert frozen["model"].filter().sample_rate == 48000
