"""The graph `equalize`, on links from a simulator that shares no code with it, and on real ones."""

import json

import numpy as np
import pytest
from scipy import special

import kafflow as kf
from kafflow.cli.main import main
from tests.helpers import through
from tools.benchmarks.links import ECHOES, capture, square_qam

QAM, PAM = square_qam(16), np.array([-3, -1, 1, 3], np.int8)

pytestmark = pytest.mark.usefixtures("folder")


def sent_from(alphabet, count=20_000):
    return np.random.default_rng(5).choice(alphabet, count)


def equalize(received, sent, rate=2, training=2000, **options):
    """The summary. The reference is given unless it is set to None."""
    for name, array in {"r": received, "t": sent[:training], "s": sent}.items():
        np.save(name, array)
    files = {"received": "r.npy", "training": "t.npy", "reference": "s.npy", "out": "out.npy"}
    return kf.Graph.from_yaml("equalize", samples_per_symbol=rate, **files | options).run()


def wrong_share(sent):
    return np.mean(np.load("out.npy")[: len(sent)] != sent)


def test_in_white_noise_the_ber_is_the_textbooks():
    sent = sent_from(QAM, 100_000)
    summary = equalize(capture(sent, 15, frequency=0.003, clock_ppm=50), sent, training=4000)
    found, theory = summary.figures["errors"], 3 / 8 * special.erfc(np.sqrt(10**1.5 / 10))
    assert 0.95 * theory < found["ber"] < 1.15 * theory
    assert found["ber_low"] < found["ber"] < found["ber_high"] < 1.15 * found["ber"]
    assert found["symbol_errors"] == round(wrong_share(sent) * len(sent))
    assert summary.figures["equalizer"]["snr_db"] == pytest.approx(15, abs=0.3)
    assert any("a kernel did not help" in note for note in summary.notes)


def test_through_a_saturating_amplifier_it_has_a_tenth_of_linear_rls_errors():
    sent = sent_from(QAM, 60_000)
    received = capture(sent, 24, saturation=0.6, echoes=ECHOES, frequency=-0.004, delay=501)
    found = equalize(received, sent, training=10_000, compare=True).figures["errors"]
    assert 5e-3 < found["baseline_linear_rls_ber"] < 2e-2
    assert found["ber"] < found["baseline_linear_rls_ber"] / 10
    assert found["baseline_volterra_ber"] < found["baseline_linear_rls_ber"] / 3


@pytest.mark.parametrize(
    ("alphabet", "snr_db", "rate", "link"),
    [
        (QAM, 22, 2, {"frequency": 0.11, "clock_ppm": -400, "delay": 30_001}),
        (QAM, 22, 1, {"frequency": 1e-4, "phase_noise": 0.003}),
        (QAM.astype(np.complex64), 22, 2.5, {"echoes": ECHOES, "clock_ppm": 30}),
        (square_qam(256), 35, 8, {"frequency": -0.01, "delay": 77}),
        (np.exp(2j * np.pi * (np.arange(8) + 0.5) / 8), 21, 4, {"frequency": 0.002}),
        (np.array([-1 + 0j, 1]), 12, 2, {"frequency": 0.002}),
        (square_qam(64), 34, 1, {"echoes": (1, 0, 0.95j), "frequency": 0.003}),
        (PAM, 21, 2, {"echoes": (1, 0.5, 0.3), "clock_ppm": 200}),
        (np.array([0, 1], np.uint8), 14, 1, {"echoes": (1, 0, 0.6), "delay": 600_000}),
    ],
)
def test_it_locks_unaided_and_gives_the_trainings_own_symbols(alphabet, snr_db, rate, link):
    sent = sent_from(alphabet)
    summary = equalize(-3e4 * capture(sent, snr_db, rate, **link) + 1e4, sent, rate)
    found = summary.figures["synchronizer"]
    assert wrong_share(sent) == 0
    assert found["delay_samples"] == pytest.approx(link.get("delay", 0), abs=rate / 2)
    assert found.get("clock_offset_ppm", 0) == pytest.approx(link.get("clock_ppm", 0), abs=5)
    assert found.get("carrier_offset_ppm", 0) == pytest.approx(
        1e6 * link.get("frequency", 0), abs=100
    )
    assert found.get("polarity", "inverted") == "inverted"
    assert not any("lock" in note for note in summary.notes)


@pytest.mark.parametrize("training", [64, 300])
def test_a_short_training_is_enough_for_an_easy_link(training):
    sent = sent_from(square_qam(4))
    equalize(capture(sent, 17, frequency=0.002, echoes=ECHOES), sent, training=training)
    assert wrong_share(sent) == 0


def test_a_training_that_repeats_is_not_learnt_by_heart():
    sent = sent_from(PAM)
    sent[:4000] = np.resize(sent[:127], 4000)
    equalize(capture(sent, 21, echoes=(1, 0.5), delay=900), sent, training=4000)
    assert wrong_share(sent) == 0


def test_a_named_modulation_lets_the_training_use_only_the_corners():
    sent = sent_from(QAM)
    sent[:2000] = sent_from(QAM[[0, 3, 12, 15]], 2000)
    received = capture(sent, 28)
    with pytest.raises(kf.UsageError, match="set `modulation`"):
        equalize(received, sent)
    assert equalize(received, sent, modulation="qam16").figures["errors"]["bit_errors"] == 0


def test_swapped_i_and_q_a_late_start_and_bad_samples_are_survived():
    sent = sent_from(QAM)
    received = 1j * capture(sent, 24, frequency=0.001).conj()[11:]
    received[[1000, 15_000, 30_000]] = 1e9, np.nan, 1e9
    summary = equalize(received, sent)
    assert wrong_share(sent) < 2e-3
    assert "mirrored" in " ".join(summary.notes)
    assert "NaN" in " ".join(summary.notes)


@pytest.mark.parametrize("alphabet", [QAM, PAM], ids=["complex", "real"])
@pytest.mark.parametrize("missing", [3, 60])
def test_symbols_from_before_the_captures_start_are_not_learnt_from(alphabet, missing):
    sent = sent_from(alphabet, 4000)
    received = capture(sent, 25, echoes=(1, 0.3))
    whole, late = (
        equalize(received[2 * first :], sent, training=1000).figures["equalizer"]["snr_db"]
        for first in (0, missing)
    )
    assert late == pytest.approx(whole, abs=1)
    assert wrong_share(sent) == 0


def test_tracking_follows_a_drifting_echo_and_a_frozen_equalizer_does_not():
    sent = sent_from(PAM, 60_000)
    received = capture(sent, 22, 1)
    received[1:] += np.linspace(0, 0.4, len(received) - 1) * received[:-1]
    equalize(received, sent, 1, reference=None, after_training="frozen")
    assert wrong_share(sent) > 0.01
    equalize(received, sent, 1)
    assert wrong_share(sent) == 0


@pytest.mark.parametrize(
    ("stop", "resume"),
    [
        (kf.Graph.freeze, kf.Graph.thaw),
        (lambda g: g.set({"eq.step_size": 0}), lambda g: g.set({"eq.step_size": 0.02})),
    ],
)
def test_tracking_is_stopped_and_resumed_as_it_runs(stop, resume):
    sent = sent_from(PAM, 60_000)
    np.save("t.npy", sent[:2000])
    received = capture(sent, 22, 1, delay=0)[: len(sent)]
    received[1:] += np.clip(np.linspace(0, 0.6, len(sent) - 1), 0, 0.25) * received[:-1]
    equalizer = {"type": "equalizer", "input": "x", "training": "t.npy"}
    outlet = {"type": "outlet", "input": "eq.estimates"}
    graph = kf.Graph({"x": {"type": "inlet"}, "eq": equalizer, "y": outlet})
    pieces = [graph.process(received[:4000])]
    for change, part in (stop, slice(4000, 30_000)), (resume, slice(30_000, None)):
        change(graph)
        pieces.append(graph.process(received[part]))
    errors = (np.concatenate([*pieces, graph.finish()]) - sent) ** 2
    assert errors[26_000:29_000].mean() > 3 * errors[-3000:].mean()


def test_feedback_and_each_window_are_as_they_are_set(rng):
    """Only past decisions can undo an echo as strong as the signal, with no samples to spare."""
    sent = sent_from(PAM, 5000)
    np.save("t.npy", sent[:1000])
    received = np.convolve(sent, [1, 0, 1])[:5000] + 0.1 * rng.normal(size=5000)
    block = {"type": "equalizer", "training": "t.npy", "method": "linear", "linear_window": [0, 0]}
    assert np.array_equal(through(block | {"feedback": 2}, received), sent)
    assert np.mean(through(block | {"feedback": 1}, received) != sent) > 0.2


def test_an_alphabet_with_no_gray_code_has_its_symbol_errors_counted():
    sent = sent_from(np.array([-1.0, 0, 1]))
    found = equalize(capture(sent, 11), sent).figures["errors"]
    assert "ber" not in found
    assert found["ser"] == pytest.approx(wrong_share(sent) * 20_000 / 18_000)
    assert found["ser"] > 0


@pytest.mark.parametrize("alphabet", [QAM, PAM], ids=["complex", "real"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x[::-1], "training sequence is not in the capture"),
        (np.zeros_like, "training sequence is not in the capture"),
        (lambda x: x[:100], "training sequence is not in the capture"),
        (lambda x: np.repeat(x, 2), "`samples_per_symbol` is 2, but .* at 4 samples"),
        (lambda x: x[::2], "`samples_per_symbol` is 2, but .* at 1 samples"),
        (lambda x: np.delete(x, range(20_000, 20_004)), "lock was lost near symbol (9,9|10,0)"),
        (lambda x: np.r_[x[:20_000], x[:20_000][::-1]], "lock was lost near symbol (9,9|10,0)"),
        (lambda x: np.delete(x, [39_900, 39_901]), "lock was lost near symbol 19,9[45]"),
        (lambda x: np.r_[x[:39_900], 0 * x], "lock was lost near symbol 19,9[45]"),
        (lambda x: np.delete(x, [3700, 3701]), "stops matching the training before symbol 2,000"),
    ],
)
def test_a_capture_that_cannot_be_used_gives_its_cause_and_no_ber(alphabet, spoil, message):
    sent = sent_from(alphabet)
    with pytest.raises(kf.DataError, match=message):
        equalize(spoil(capture(sent, 22)), sent)


@pytest.mark.parametrize("alphabet", [QAM, square_qam(4), PAM])
@pytest.mark.parametrize("level", [0, 1])
def test_without_a_reference_a_loss_of_lock_is_still_reported(alphabet, level, rng):
    sent = sent_from(alphabet)
    received = capture(sent, 20)
    received[20_000:] = level * rng.permutation(received[20_000:])
    notes = " ".join(equalize(received, sent, reference=None).notes)
    assert (
        9700
        < int(notes.partition("lock was lost near symbol ")[2][:6].strip(":").replace(",", ""))
        < 10_800
    )


@pytest.mark.parametrize("end", [4000, 4150, 4300])
def test_silence_is_reported_though_feedback_makes_clean_decisions_of_it(end):
    sent = sent_from(PAM, end)
    received = np.r_[capture(sent, 20, 1, echoes=(1, 0.8)), np.zeros(3000)]
    notes = " ".join(equalize(received, sent, 1, reference=None).notes)
    place = notes.partition("lock was lost near symbol ")[2].partition(":")[0]
    assert end - 300 < int(place.replace(",", "")) < end + 800


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda x, s: (x.real, s), "training symbols are complex, but the capture is real"),
        (lambda x, s: (x, x), "so they are not symbols"),
        (lambda x, s: (x, s, 2, 20), "it has 20 symbols, but 64 are needed"),
        (lambda x, s: (x, s, 2, len(s)), "none is left to count"),
        (lambda x, s: (x, s, 0.5), "samples_per_symbol: expected at least 1"),
    ],
)
def test_a_mistake_in_the_call_is_refused_before_anything_is_written(arguments, message, folder):
    sent = sent_from(QAM, 3000)
    with pytest.raises(kf.UsageError, match=message):
        equalize(*arguments(capture(sent, 22), sent))
    assert not (folder / "out.npy").exists()


def test_a_reference_of_another_transmission_is_refused():
    sent = sent_from(PAM, 3000)
    np.save("other.npy", sent[::-1])
    with pytest.raises(kf.UsageError, match="must start with the training"):
        equalize(capture(sent, 22), sent, reference="other.npy")


def test_the_simulated_link_goes_from_command_to_command(capsys):
    assert main(["run", "simulate-link", "--out=x.cf32", "--sent=s.csv", "--symbols=30000"]) == 0
    command = "run equalize --received x.cf32 --training s.csv --training-symbols 5000"
    command += " --reference s.csv --samples-per-symbol 2 --out d.sigmf-meta --compare --json"
    capsys.readouterr()
    assert main(command.split()) == 0
    found = json.loads(capsys.readouterr().out)["figures"]
    assert found["save"]["rows"] == 30_000
    assert found["errors"]["ber"] < found["errors"]["baseline_linear_rls_ber"] / 10


@pytest.mark.parametrize(
    ("received", "sent", "rate", "most"),
    [
        ("pam4_rx", "pam4_symbols", 2, 5e-3),
        ("ook4_rx", "ook4_bits", 1, 0),
        ("ook0_rx", "ook0_bits", 1, 0),
    ],
)
def test_the_measured_links(data, received, sent, rate, most):
    received, sent = (np.load(data / "links" / f"{name}.npy") for name in (received, sent))
    assert equalize(received, sent, rate, 10_000).figures["errors"]["ber"] <= most
    assert wrong_share(sent) <= 2 * most


def test_a_complex_run_is_the_same_at_any_buffer_and_after_a_restore():
    sent = sent_from(QAM, 12_000)
    equalize(capture(sent, 19, saturation=0.7, frequency=0.002, clock_ppm=90, delay=7000), sent)
    received, known = np.load("r.npy"), {"training": "t.npy"}
    blocks = {
        "x": kf.blocks.Inlet(dtype="complex128"),
        "rows": kf.blocks.Synchronizer("x", samples_per_symbol=2, **known),
        "equalizer": kf.blocks.Equalizer("rows", **known),
        "y": kf.blocks.Outlet("equalizer.estimates"),
    }
    whole, first, second = (kf.Graph(blocks, buffer=size) for size in (5000, 1, 13))
    expected = np.r_[whole.process(received), whole.finish()]
    early = first.process(received[:20_001])
    first.save("state")
    second.restore("state")
    assert np.array_equal(
        np.r_[early, second.process(received[20_001:]), second.finish()], expected
    )
    assert whole.summary().figures["equalizer"]["centers"] == 128


@pytest.mark.parametrize(("kept", "added", "length"), [(0, 0, 2000), (0, 0.1, 2000), (1, 2, 400)])
def test_a_dropout_or_a_burst_in_the_training_is_not_learnt(kept, added, length, rng):
    sent = sent_from(QAM, 30_000)
    received = capture(sent, 20, saturation=1, echoes=ECHOES, frequency=0.002)
    clean = equalize(received, sent, training=10_000)
    spoilt = received[12_000:][:length]
    spoilt[:] = kept * spoilt + added * rng.normal(size=2 * length).view(complex)
    found = equalize(received, sent, training=10_000)
    assert found.figures["errors"]["ber"] < 2 * clean.figures["errors"]["ber"]
    assert found.figures["equalizer"]["snr_db"] > clean.figures["equalizer"]["snr_db"] - 1.5
    assert "dropped out in the training, first near symbol 5,9" in str(found.notes)
    assert "dropped out" not in str(clean.notes)
