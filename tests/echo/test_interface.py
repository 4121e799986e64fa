import numpy as np
import pytest

import kafflow as kf
from kafflow.echo.levels import HOPS
from kafflow.echo.simulation import simulate

SCENE = simulate(duration_s=4)
FAR, MIC = SCENE.far[:, 0].astype("f"), SCENE.mic.astype("f")


def graph(buffer=None):
    inlet, block = kf.blocks.Inlet(rate=16000), kf.blocks.EchoCanceller(far="far", mic="mic")
    blocks = {"far": inlet, "mic": inlet, "block": block, "out": kf.blocks.Outlet("block")}
    return kf.Graph(blocks, buffer=buffer)


def test_frames_of_any_size_give_the_blocks_output(rng):
    canceller, cuts = kf.EchoCanceller(), np.sort(rng.integers(len(MIC), size=300))
    output = np.concatenate(
        list(map(canceller.process, np.split(FAR, cuts), np.split(MIC, cuts), strict=True))
    )
    expected = graph(buffer=37).process(far=FAR, mic=MIC)
    np.testing.assert_array_equal(output[canceller.latency_samples :], expected)


def test_a_converged_canceller_is_saved_whole(folder):
    first, second, cut = graph(), graph(), 40001
    first.process(far=FAR[:cut], mic=MIC[:cut])
    first.save("state")
    second.restore("state")
    rest = [each.process(far=FAR[cut:], mic=MIC[cut:]) for each in (first, second)]
    np.testing.assert_array_equal(*rest)


def test_negative_powers_in_a_saved_state_do_not_break_the_summary(folder):
    first, second = graph(), graph()
    first.process(far=FAR[:4000], mic=MIC[:4000])
    levels = first._execution.stages["block"].state.cancellation.levels
    levels.whole[:HOPS] = levels.recent[:HOPS] = -1
    first.save("state")
    second.restore("state")
    for figures in second.summary().figures["block"], second.status()["block"].figures:
        assert (figures["far_db"], figures["mic_db"]) == (-300, -300)
        assert figures["echo_reduction_db"] == 0


def test_int16_is_the_float_result_rounded():
    far, mic = (np.rint(32768 * each).astype(np.int16) for each in (FAR, MIC))
    canceller = kf.EchoCanceller()
    whole = canceller.process(far, mic)
    canceller.reset()
    assert whole.dtype == np.int16
    np.testing.assert_array_equal(
        whole, np.rint(32768 * canceller.process(far / 32768, mic / 32768))
    )


def test_the_status_is_of_the_last_moment():
    canceller = kf.EchoCanceller()
    assert canceller.status().notes == []
    canceller.process(FAR[:48000], MIC[:48000])
    assert canceller.status().figures["echo_reduction_db"] > 10
    canceller.process(np.zeros(160000), np.resize(MIC, 160000))
    assert "reference is silent" in canceller.status().notes[0]
    assert canceller.summary().notes == []


@pytest.mark.parametrize(
    ("settings", "far", "message"),
    [
        ({"rate": 96000}, FAR, "from 8000 to 48000"),
        ({"far_channels": 6}, FAR, "mono or stereo"),
        ({"far_channels": 2}, FAR, r"shape \(samples, 2\)"),
        ({}, FAR[1:], "must match"),
        ({}, FAR.astype(np.int32), "int16 or floats"),
        ({}, b"\0\0", "frombuffer"),
    ],
)
def test_mistakes_are_named(settings, far, message):
    with pytest.raises(kf.UsageError, match=message):
        kf.EchoCanceller(**settings).process(far, MIC)
