"""Finds the characters that web pages and word processors substitute for YAML's own syntax."""

import re
import unicodedata
from typing import NamedTuple

_INVISIBLE = "\u00a0\u00ad\u2000-\u200f\u202a-\u202f\u205f\u2060\u3000\ufeff"
_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e"
_DASHES = "\u2013\u2014\u2212"
_SPACE = f"[\t{_INVISIBLE}]"
_ASCII_PUNCTUATION = str.maketrans(
    dict.fromkeys(_QUOTES, '"') | dict.fromkeys(_DASHES, "-") | {"\uff1a": ":"}
)

# Within a word these characters are text, as in a column named "20 °C" or "driver’s".
_IN_PLAIN_SCALAR = re.compile(
    rf"^-?([{_INVISIBLE}])|:([{_INVISIBLE}])|([{_INVISIBLE}])(?:#|$)"
    rf"|^([{_QUOTES}])|^([{_DASHES}])\.?\d[\d.eE+-]*$"
)
_IN_LINE = re.compile(
    rf"(?:^|[-:,\[\]{{}}\"']) *([\t{_INVISIBLE}])|([\t{_INVISIBLE}]) *(?:[#}}\]]|$)"
    rf"|[-:,\[{{] *([{_QUOTES}])|([{_QUOTES}]) *(?:[,}}\]]|$)|^ *([{_DASHES}]) |(\uff1a)"
)
_COMMENT = re.compile(r"(?:(?<=\s)|^)#.*")


def describe_scalar_error(scalar: str) -> str | None:
    """What is wrong with an unquoted key or value, if it holds such a character as syntax."""
    match = _IN_PLAIN_SCALAR.search(scalar)
    if match is None:
        return None
    return f"{scalar!r} has {_describe_match(match)}, or quote the text to keep it"


class SyntaxErrorCause(NamedTuple):
    """A character that may explain a syntax error. `corrected_text` tests whether it does."""

    line_number: int
    description: str
    corrected_text: str


def find_syntax_error_cause(lines: list[str], error_index: int) -> SyntaxErrorCause | None:
    """The nearest such character at or before the line with `error_index`."""
    for index, line in reversed(list(enumerate(lines[: error_index + 1]))):
        if match := _IN_LINE.search(_COMMENT.sub("", line)):
            group = match.lastindex or 0
            corrected = list(lines)
            if not re.match(_SPACE, match[group]):
                corrected[index] = line.translate(_ASCII_PUNCTUATION)
            return SyntaxErrorCause(
                index + 1,
                f"column {match.start(group) + 1} has {_describe_match(match)}",
                re.sub(_SPACE, " ", "\n".join(corrected)),
            )
    return None


def _describe_match(match: re.Match[str]) -> str:
    character = match[match.lastindex or 0]
    if character in _QUOTES:
        remedy = "replace it with a straight quote"
    elif character in _DASHES:
        remedy = "replace it with '-'"
    elif character.isspace():
        remedy = "replace it with an ordinary space"
    elif character.isprintable():
        remedy = f"replace it with {unicodedata.normalize('NFKC', character)!r}"
    else:
        remedy = "delete it"
    return f"U+{ord(character):04X} ({unicodedata.name(character, 'tab').lower()}); {remedy}"
