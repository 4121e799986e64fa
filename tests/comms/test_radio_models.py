"""The graphs `amplifier` and `self-interference`."""

import numpy as np
import pytest
from scipy import signal

import kafflow as kf
from tests.helpers import decibels
from tools.benchmarks.links import amplified

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def transmitter(rng):
    """A band-limited input, and what an amplifier with memory makes of it, 50 dB over noise."""
    x = signal.lfilter(signal.firwin(64, 0.3), 1, rng.normal(size=40_000).view(complex))
    x /= x.std()
    y = signal.lfilter([1, 0.1j, -0.05], 1, amplified(signal.lfilter([1, 0.2], 1, x), 2.5))
    return x, y + y.std() * 10**-2.5 / 2**0.5 * rng.normal(size=40_000).view(complex)


def model(x, y, graph="amplifier", **options):
    np.save("x.npy", x)
    np.save("y.npy", y)
    graph = kf.Graph.from_yaml(graph, input="x.npy", target="y.npy", out="out.npy", **options)
    summary = graph.run()
    return np.load("out.npy"), summary


def nmse(found, wanted):
    return decibels(found - wanted) - decibels(wanted)


@pytest.mark.parametrize(("delay", "gain"), [(0, 1), (700, 3e4j), (-300, -1e-4)])
def test_it_models_an_amplifier_at_any_delay_and_gain(transmitter, delay, gain):
    x, y = transmitter[0] / abs(gain), gain * np.roll(transmitter[1], delay)
    output, summary = model(x, y[:12_000])
    assert len(output) == len(x)
    assert summary.figures["model"]["delay_samples"] == delay
    for part in slice(800, 2000), slice(12_000, 19_000):
        assert nmse(output[part], y[part]) < -47


def test_the_summary_scores_what_was_not_learnt_beside_the_baselines(transmitter):
    x, y = transmitter
    frozen = model(x, y[:10_000])[0]
    output, summary = model(x, y, training_samples=10_000, compare=True, bandwidth=0.32)
    found = summary.figures["model"]
    assert np.array_equal(output, frozen)
    assert found["nmse_db"] == pytest.approx(nmse(output[10_000:-16], y[10_000:-16]), abs=0.01)
    for name in "nmse_db", "baseline_volterra_nmse_db":
        assert -50 < found[name] < -48
    assert found["baseline_linear_rls_nmse_db"] > -30
    assert -40 < summary.figures["spectrum"]["aclr_upper_db"] < -20


def test_a_frozen_model_learns_nothing_until_it_is_thawed(transmitter):
    x, y = (each.astype(np.complex64) for each in transmitter)
    inlet = {"type": "inlet", "dtype": "complex64"}
    block = {"type": "radio_model", "input": "x", "target": "y", "warm_up_samples": 4096}
    graph = kf.Graph({"x": inlet, "y": inlet, "model": block, "out": kf.blocks.Outlet("model")})
    graph.process(x=x[:8000], y=y[:8000])
    graph.freeze()
    assert nmse(graph.process(x=x, y=-y)[-5000:], y[-5016:-16]) < -45
    graph.thaw()
    assert nmse(graph.process(x=x, y=-y)[-5000:], y[-5016:-16]) > 0


def test_bad_samples_and_a_silent_start_cost_little(transmitter):
    x, y = (np.r_[np.zeros(9000), each] for each in transmitter)
    spoilt_x, spoilt_y = x.copy(), y.copy()
    spoilt_y[[15_000, 16_000]], spoilt_x[17_000] = (1e6, np.nan), np.nan
    output, summary = model(spoilt_x, spoilt_y[:21_000])
    assert nmse(output[21_000:-16], y[21_000:-16]) < -46
    assert any("NaN" in note for note in summary.notes)


def test_a_receivers_offset_moves_no_score(transmitter):
    x, y = (each[:8000] for each in transmitter)
    plain, offset = (
        model(x, y + dc, "self-interference", compare=True)[1].figures["model"] for dc in (0, 3j)
    )
    for name in "", "baseline_linear_rls_", "baseline_volterra_":
        key = f"{name}cancellation_db"
        assert offset[key] == pytest.approx(plain[key], abs=0.5)


def test_a_frozen_model_says_when_it_is_driven_harder_than_it_was_trained(transmitter):
    x, y = (each[:8000] for each in transmitter)
    assert not any("guesses" in note for note in model(x, y[:6000])[1].notes)
    x[7000:7040] = 1.5 * abs(x).max()
    assert any("40 input samples were over 1.25" in note for note in model(x, y[:6000])[1].notes)


def test_the_canceller_follows_a_path_that_drifts(transmitter):
    x, y = transmitter[0], transmitter[1] * np.linspace(1, 1.03, 20_000)
    still, drifting = (
        model(x, y[:19_000], graph)[0][19_000:-16] for graph in ("amplifier", "self-interference")
    )
    assert nmse(drifting, y[19_000:-16]) < nmse(still, y[19_000:-16]) - 6


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x, y: (x.real, y), "complex I/Q samples, but its input is real"),
        (lambda x, y: (x, y[::-1]), "not a response to the input"),
        (lambda x, y: (x, 0 * y), "silent"),
        (lambda x, y: (x, y[:50]), "needs 256 samples to learn from, but has 50"),
    ],
)
def test_signals_that_cannot_be_modelled_are_refused(transmitter, spoil, message):
    with pytest.raises(kf.KafflowError, match=message):
        model(*spoil(*transmitter))


@pytest.mark.parametrize(
    ("graph", "name", "train", "test", "most"),
    [
        ("amplifier", "amplifier_APA_200MHz", 0.6, 0.8, -39.3),
        ("amplifier", "amplifier_DPA_200MHz", 0.6, 0.8, -35.7),
        ("self-interference", "fullduplex", 0.9, 0.9, -46),
    ],
)
def test_the_measured_transmitters(data, graph, name, train, test, most):
    x, y = (np.load(data / "links" / f"{name}_{side}.npy") for side in ("in", "out"))
    output, first = model(x, y[: int(train * len(y))], graph)[0], int(test * len(y))
    assert nmse(output[first:], y[first:]) < most
