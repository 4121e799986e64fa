"""What holds before any device is opened, and so on any machine."""

import sys

import numpy as np
import pytest

import kafflow as kf
from kafflow.blocks import AudioDuplex, AudioInput, AudioOutput, Gain, Meter, Outlet, Signal
from kafflow.blocks.parts.devices import Listing, choose
from kafflow.graph.block import Report
from kafflow.view.meter import as_line, as_panel
from tests.live.graphs import noise, sink, source, write
from tests.live.servers import Server

WITHOUT_PORTAUDIO = """
import ctypes.util, sys
find = ctypes.util.find_library
ctypes.util.find_library = lambda name: None if "portaudio" in name else find(name)
from kafflow.cli.main import main
sys.exit(main())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere sounddevice brings its PortAudio")
def test_without_portaudio_files_run_and_a_live_graph_says_what_to_install(folder):
    noise("in.wav", 0.1)
    with Server() as machine:

        def kafflow(*arguments):
            return machine.run(sys.executable, "-c", WITHOUT_PORTAUDIO, *arguments)

        copying = write({"x": source("in.wav"), "y": sink("x", "copy.wav")})
        assert kafflow("run", copying).returncode == 0
        live = write({"x": {"type": "audio_input"}, "y": sink("x", "out.wav")})
        assert kafflow("check", live).returncode == kafflow("compile", live).returncode == 0
        for graph in "echo-live", "virtual-mic":
            assert kafflow("check", graph).returncode == kafflow("compile", graph).returncode == 0
        for done in kafflow("run", live), kafflow("devices"):
            assert done.returncode == 1
            assert "sudo apt install libportaudio2" in done.stderr
            assert "Compiling" not in done.stderr
    assert not (folder / "out.wav").exists()


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ({"y": {"type": "forecast", "input": "x", "key": "x"}}, "it stops to work in Python"),
        ({"y": Outlet(input="x")}, "a live graph has no caller"),
        (
            {"tone": Signal(waveform="noise"), "level": Meter(input="tone")},
            "'tone': in a live graph, it must be joined to a sound device",
        ),
        ({"y": AudioDuplex(input="x", rate=8000)}, "at 48000 Hz, not 8000; add a resample"),
        ({"tone": Signal(waveform="noise"), "y": AudioOutput(input="tone")}, "has no rate"),
        ({"y": {"type": "virtual_microphone", "input": "x", "name": "a' b='c"}}, "name must be"),
    ],
)
def test_a_mistake_is_found_with_no_device(blocks, message):
    with pytest.raises(kf.UsageError, match=message):
        kf.Graph({"x": AudioInput(), **blocks})


def test_more_latency_than_the_rings_hold_is_refused():
    with pytest.raises(kf.UsageError, match="lower latency_ms or --buffer"):
        kf.Graph({"x": AudioInput()}, buffer=1 << 20).run()


def test_a_loop_through_a_duplex_device_needs_no_delay():
    graph = kf.Graph({"room": AudioDuplex(input="soft"), "soft": Gain(input="room", factor=0.1)})
    assert graph.is_live
    assert graph.summary().samples == 0


CARDS = [
    Listing(0, "USB Audio 1", "ALSA", 1, 2, 48000),
    Listing(1, "USB Audio", "ALSA", 1, 0, 48000),
    Listing(2, "HDMI", "Television", 0, 8, 48000),
]


@pytest.mark.parametrize(
    ("wanted", "direction", "key"),
    [("usb", "output", 0), ("usb audio", "input", 1), ("1", "input", 1), ("tele", "output", 2)],
)
def test_a_device_is_chosen_by_part_of_its_name_or_its_number(wanted, direction, key):
    assert choose(wanted, direction, CARDS).key == key


def test_a_name_that_fits_two_devices_is_refused():
    with pytest.raises(kf.UsageError, match=r"several .* 'USB Audio 1' \(0\), 'USB Audio' \(1\)"):
        choose("usb", "input", CARDS)


def test_the_number_of_a_device_that_cannot_play_is_not_taken_for_part_of_a_name():
    with pytest.raises(kf.UsageError, match="device 1, 'USB Audio', has no output channels"):
        choose("1", "output", CARDS)


def test_the_meter_shows_every_figure_with_its_unit_and_every_note():
    figures = {"mic_db": -36.0, "echo_reduction_db": 18.0, "delay_ms": np.nan, "dropouts": 2}
    status = {"canceller": Report(figures, ["the reference is silent"])}
    level, reduction, *_ = as_panel(status).splitlines()
    assert (level.count("█"), reduction.count("█")) == (12, 6)
    for text in as_panel(status), as_line(status):
        assert "echo reduction 18.0 dB" in " ".join(text.split())
        assert "canceller: the reference is silent" in text
