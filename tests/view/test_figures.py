"""What the figures hold, against what is known of the signals."""

import numpy as np
import pytest

import kafflow as kf
from kafflow.graph.pictures import (
    Constellation,
    Eye,
    Power,
    Series,
    Spectrogram,
    Spectrum,
    Waveform,
)
from kafflow.view.figures.gallery import Gallery
from tests.graph.test_recording import Showing, showing

OWN = {"": "inputs.0"}
KINDS = [
    each("", OWN) for each in (Constellation, Eye, Power, Series, Spectrogram, Spectrum, Waveform)
]


def drawn(graph, *samples, **named):
    """The data of each glyph of each figure."""
    recorder = graph.record()
    graph.process(*samples, **named)
    return data_of(Gallery(recorder.snapshot()))


def data_of(gallery):
    return [[each.data_source.data for each in panel.figure.renderers] for panel in gallery.panels]


@pytest.mark.parametrize(("dtype", "hertz"), [("float64", 1000), ("complex128", -1000)])
def test_a_tone_shows_at_its_frequency_with_its_power(dtype, hertz):
    tone = 3 * np.exp(2j * np.pi * hertz * np.arange(100_000) / 8000)
    tone = tone if hertz < 0 else tone.real
    pictures = (kind("", OWN) for kind in (Spectrum, Spectrogram, Power))
    (spectrum,), (image,), (power,) = drawn(showing(*pictures, rate=8000, dtype=dtype), tone)
    expected = np.mean(np.abs(tone) ** 2)
    assert spectrum["x"][np.nanargmax(spectrum["y"])] == hertz / 1000
    assert np.nansum(10 ** (spectrum["y"] / 10)) == pytest.approx(expected)
    bands = image["image"][0].argmax(axis=0) / len(image["image"][0])
    assert set(image["y"][0] + image["dh"][0] * bands) == {hertz / 1000}
    assert image["dw"][0] == pytest.approx(12.5, rel=0.02)
    np.testing.assert_allclose(power["y"], 10 * np.log10(expected), atol=0.01)


def test_an_eye_follows_the_waveform_between_its_samples():
    """A cosine at half the symbol rate is an alternating pattern, and its eye is known."""
    graph = kf.Graph(
        {
            "x": {"type": "inlet", "width": 2},
            "eye": Showing(inputs=["x", "x"], shown=[Eye("", OWN)]),
        }
    )
    ((eye,),) = drawn(graph, np.cos(np.pi * np.arange(4000) / 2).reshape(-1, 2))
    image, (x, y, width, height) = eye["image"][0], (eye[k][0] for k in ("x", "y", "dw", "dh"))
    rows, columns = np.nonzero(image)
    times = x + width * (columns + 0.5) / image.shape[1]
    values = y + height * (rows + 0.5) / image.shape[0]
    assert image.any(axis=0).all()
    np.testing.assert_allclose(np.abs(values), np.abs(np.cos(np.pi * times)), atol=0.02)


def test_a_ratio_of_powers_holds_after_a_vast_peak(rng):
    samples = rng.normal(size=50_000)
    samples[100] = 1e12
    ((ratio,),) = drawn(showing(Power("", {"": "output"}, over="inputs.0")), samples)
    np.testing.assert_allclose(ratio["y"], 20 * np.log10(2))


def test_a_long_series_keeps_its_one_spike_its_gap_and_its_mark():
    values, flags = np.zeros((2, 300_000))
    values[123_456], flags[123_456], values[200_000] = 9, 1, np.nan
    picture = Series("", OWN, marks={"": ("inputs.0", "inputs.1")}, time="inputs.2")
    graph = showing(picture, inlets=3)
    ((gaps, spread, _, _, mark),) = drawn(graph, a=values, b=flags, c=5 + np.arange(300_000) / 10)
    assert np.nanmax(spread["y"]) == 9
    assert (mark["y"].tolist(), *mark["x"]) == ([9], pytest.approx(12_350.6, abs=26))
    assert len(gaps["left"]) == 1
    assert gaps["left"][0] <= 20_005 <= gaps["right"][0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [0, np.nan, np.inf, 1e300])
def test_figures_made_while_empty_take_whatever_comes(value):
    graph = showing(*KINDS)
    recorder = graph.record(10)
    gallery = Gallery(recorder.snapshot())
    assert all(panel.is_empty for panel in gallery.panels)
    for samples in [value], np.full(2000, value), np.sin(np.arange(100_000)):
        graph.process(samples)
        assert gallery.update(recorder.snapshot())
    assert not any(panel.is_empty for panel in gallery.panels)
    np.testing.assert_equal(data_of(gallery), data_of(Gallery(recorder.snapshot())))
    assert not gallery.update(showing(*KINDS[1:]).record(10).snapshot())


def test_the_echo_figures_show_the_scenes_own_delay_and_distortion():
    def figures(distortion):
        scene = {"type": "echo_scene", "duration_s": 8, "delay_ms": 200, "distortion": distortion}
        canceller = {"type": "echo_canceller", "far": "scene.far", "mic": "scene.mic"}
        graph = kf.Graph({"scene": scene, "canceller": canceller})
        recorder = graph.record()
        graph.run()
        *_, erle, _, delay, curve = (each[0] for each in data_of(Gallery(recorder.snapshot())))
        assert delay["y"][-1] == pytest.approx(200, abs=10)
        assert np.median(erle["y"][erle["x"] < 6]) > 30
        return curve["y"][-1] / curve["x"][-1]

    assert figures(distortion=False) == pytest.approx(1, abs=0.1)
    assert figures(distortion=True) < 0.6
