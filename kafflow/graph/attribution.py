"""Attributes an error in a graph's block to the options that supplied the block's settings."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from kafflow.graph.reading.parameters import flag
from kafflow.settings import Location


@dataclass(frozen=True)
class OptionUse:
    """One use of a graph's option in a setting. `value` is None unless the caller supplied it."""

    name: str
    value: Any = None
    is_path: bool = False

    @property
    def value_texts(self) -> list[str]:
        """The value as text, or each item of a list."""
        return list(map(str, self.value if isinstance(self.value, list) else [self.value]))


@dataclass
class OptionIndex:
    """The options that each setting uses, and the blocks upstream of each block."""

    uses: dict[Location, list[OptionUse]] = field(default_factory=dict)
    upstream_blocks: dict[str, Collection[str]] = field(default_factory=dict)

    def find_setting_options(self, location: Location) -> list[str]:
        """The names of the options used by the setting that is, or contains, `location`."""
        for length in range(len(location), 1, -1):
            if uses := self.uses.get(location[:length]):
                return [use.name for use in uses]
        return []

    def find_causes(self, location: Location, message: str) -> list[str]:
        """The names of the options that can have caused an error at `location`.

        An error in one setting belongs to that setting's options. For an error in a whole block,
        the candidates are the options supplied to it and upstream of it. They are narrowed to those
        whose name or value `message` cites, if any.
        """
        if (names := self.find_setting_options(location)) or len(location) < 2:
            return names
        supplied = self._get_supplied([str(location[1])])
        upstream = self._get_supplied(self.upstream_blocks.get(str(location[1]), ()))
        # A switch has no invalid value, so it is a cause only where the message names it.
        own = [use for use in supplied if not isinstance(use.value, bool)]
        upstream = [use for use in upstream if not isinstance(use.value, bool)]
        # A path is weak evidence: most messages about a file's contents give it as context.
        causes = (
            [use for use in supplied if not use.is_path and _cites(message, _get_exact_forms(use))]
            or [use for use in own if _cites(message, use.value_texts)]
            or [use for use in own if use.is_path and not upstream]
            or [use for use in upstream + own if _cites(message, [use.name])]
            or own
            or upstream
        )
        return list(dict.fromkeys(use.name for use in causes))

    def _get_supplied(self, blocks: Collection[str]) -> list[OptionUse]:
        return [
            use
            for location, uses in self.uses.items()
            if location[0] == "blocks" and location[1] in blocks
            for use in uses
            if use.value is not None
        ]


def _get_exact_forms(use: OptionUse) -> list[str]:
    return [flag(use.name), f"`{use.name}`", *map(repr, use.value_texts)]


def _cites(message: str, texts: Iterable[str]) -> bool:
    return any(
        re.search(rf"(?<![\w-]){re.escape(text)}(?![\w-])", message) for text in texts if text
    )
