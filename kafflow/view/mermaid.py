"""A graph's outline as a Mermaid flowchart."""

import re

from kafflow.graph.planning.outline import Arrow, Box, Outline

# Mermaid reads HTML, Markdown, icons and formulas in a label, so only what is harmless in all of
# them stays as it is. It obeys "direction LR" even within quotes.
_UNSAFE = re.compile(r"[^\w /×→]|(?<![^\W_])_|_(?![^\W_])|(?<=direction) ")


def as_mermaid(outline: Outline) -> str:
    """The chart. The blocks of each subgraph share a frame."""
    keys = {box.name: f"b{index}" for index, box in enumerate(outline.boxes)}
    frames: dict[str, list[str]] = {}
    for box in outline.boxes:
        frames.setdefault(box.name.rpartition("/")[0], []).append(keys[box.name] + _shape(box))
    lines = frames.pop("", [])
    for index, (name, boxes) in enumerate(frames.items()):
        lines += [f"subgraph g{index} [{_label(name)}]", *(f"    {box}" for box in boxes), "end"]
    lines += [f"{keys[each.source]} {_line(each)} {keys[each.target]}" for each in outline.arrows]
    return "\n    ".join(["flowchart LR", *lines])


def _shape(box: Box) -> str:
    kind = f"{box.type} / {box.filter}" if box.filter else box.type
    return f"[{_label(box.name, kind, box.node and f'on {box.node}')}]"


def _line(arrow: Arrow) -> str:
    line = "-.->" if arrow.feedback else "-->"
    return f"{line}|{_label(arrow.label, arrow.stream)}|" if arrow.label or arrow.stream else line


def _label(*lines: str) -> str:
    return '"' + "<br>".join(_UNSAFE.sub(_entity, line) for line in lines if line) + '"'


def _entity(match: re.Match[str]) -> str:
    character = match[0] if match[0].isprintable() else "\N{REPLACEMENT CHARACTER}"
    # These begin formulas, line breaks and icons even as entities, unless something unseen follows.
    joiner = "\N{WORD JOINER}" if character in "$\\:" else ""
    return "".join(f"#{ord(each)};" for each in character + joiner)
