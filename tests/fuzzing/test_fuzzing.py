"""A few seeded examples for each target of tools/fuzz.py."""

import numpy as np
import pytest
from hypothesis import given, settings

from kafflow.net import gnuradio
from tests.fuzzing import TARGETS
from tests.fuzzing.messages import LINKS, GNURadioFrames, converse


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_input_is_used_or_refused(name, folder):
    target = TARGETS[name]()

    @settings(max_examples=20 if name == "folders" else 60)
    @given(target.examples())
    def check(example):
        target.check(example)

    check()


@pytest.mark.parametrize("link", LINKS)
def test_an_undamaged_conversation_delivers_all(link):
    account = converse(link, {}, {}).accounts["a"]
    assert account.ended
    assert account.mark.rows > 200


def test_the_undamaged_folders_are_carried_on_from(folder):
    folders = TARGETS["folders"]()
    folders.lay_out("hub", folders.files["hub"])
    assert "carried on" in str(folders.run("hub", turns=2).notes)
    assert len(np.load("out.npy")) == 1200
    assert folders.run("node", turns=2).figures["link"]["unacknowledged_rows"] == 600


def test_the_undamaged_tagged_frame_is_read():
    assert gnuradio.unwrap(GNURadioFrames.FRAME) == (0, 2, b"items")
