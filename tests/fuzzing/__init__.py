"""The targets of tools/fuzz.py, and of test_fuzzing.py."""

from tests.fuzzing.graph_files import GraphFiles
from tests.fuzzing.messages import GNURadioFrames, ReceivedFrames, Replies
from tests.fuzzing.saved import BlockStates, SavedFilters, StateFolders

TARGETS = {
    "graphs": GraphFiles,
    "frames": ReceivedFrames,
    "replies": Replies,
    "gnuradio": GNURadioFrames,
    "filters": SavedFilters,
    "blocks": BlockStates,
    "folders": StateFolders,
}
