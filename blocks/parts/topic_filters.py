"""MQTT topic filters: which topics they match, and whether two can match one topic."""

import re
import zlib
from collections.abc import Sequence
from itertools import combinations, zip_longest
from typing import Any

from paho.mqtt.matcher import MQTTMatcher

# `$share/GROUP/` is standard. `$queue/` is EMQX's form with no group.
_SHARED_PREFIX = re.compile(r"^\$(?:share/[^/]*|queue)/")
_MAX_SUBSCRIPTION_ID = 268_435_455


def _can_overlap(first: str, second: str) -> bool:
    for one, other in (first, second), (second, first):
        # A leading wildcard does not match a topic that starts with $ (MQTT 5, 4.7.2).
        if one.startswith("$") and other.startswith(("+", "#")):
            return False
    for levels in zip_longest(first.split("/"), second.split("/")):
        if "#" in levels:
            return True
        if None in levels or (levels[0] != levels[1] and "+" not in levels):
            return False
    return True


def get_subscription_id(topic_filter: str) -> int:
    """An identifier that is the same in every run, as a session keeps it."""
    return zlib.crc32(topic_filter.encode()) % _MAX_SUBSCRIPTION_ID + 1


class TopicFilters:
    """A source's distinct `filters`. `overlap` is a pair that can match one topic, if any."""

    def __init__(self, filters: Sequence[str]) -> None:
        self.filters = list(dict.fromkeys(filters))
        unprefixed = {each: _SHARED_PREFIX.sub("", each) for each in self.filters}
        self.is_shared = any(each != bare for each, bare in unprefixed.items())
        pairs = combinations(self.filters, 2)
        self.overlap = next(
            ((a, b) for a, b in pairs if _can_overlap(unprefixed[a], unprefixed[b])), None
        )
        self._matcher: Any = MQTTMatcher()  # type: ignore[no-untyped-call]
        # To a broker that does not know the prefix, `$queue/a` is an ordinary topic.
        for each in (*self.filters, *unprefixed.values()):
            self._matcher[each] = True

    def match_topic(self, topic: str) -> bool:
        """Whether any filter matches `topic`."""
        return any(self._matcher.iter_match(topic))
