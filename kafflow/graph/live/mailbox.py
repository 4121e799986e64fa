"""Hands compiled work to the audio callback, which does it between two buffers."""

import time

from kafflow.errors import DeviceError
from kafflow.native import Struct, compiled
from kafflow.native.calls import Entry, enter
from kafflow.native.sharing import observe, publish

_GLANCE_SECONDS = 0.001
_MOST_GLANCES = 4000


class Mailbox(Struct):
    """Stands in front of the schedule's driver. The callback never waits for whoever posts."""

    driver: Entry
    function: int
    state: int
    result: int

    def __init__(self, driver: Entry) -> None:
        self.driver = driver

    @compiled
    def drive(self, passes: int) -> None:
        """Do the errand, if there is one, and then run the schedule."""
        function = observe(self, "function")
        if function:
            self.result = enter(function, self.state, 0)[0]
            publish(self, "function", 0)
        self.driver.call(passes)

    @compiled
    def _post(self, function: int) -> None:
        publish(self, "function", function)

    @compiled
    def _is_done(self) -> bool:
        return bool(observe(self, "function") == 0)

    def compile(self) -> None:
        """Compile Python's end, or load it from the cache."""
        self._post(0)
        self._is_done()

    def run(self, errand: Entry) -> int:
        """Have the callback call a linked entry, and return its first result."""
        self._errand, self.state = errand, errand.state
        self._post(errand.function)
        # Glances are counted, as the clock also runs while the whole process is suspended.
        for _ in range(_MOST_GLANCES):
            if self._is_done():
                return self.result
            time.sleep(_GLANCE_SECONDS)
        self._post(0)
        raise DeviceError("the sound device does not answer")
