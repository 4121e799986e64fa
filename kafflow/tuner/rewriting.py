"""A graph's text with another filter in one block, and all else as its author left it."""

import io
import os
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, TaggedScalar

from kafflow.filters.base import Filter
from kafflow.graph.reading.document import is_subgraph
from kafflow.graph.reading.nesting import SEPARATOR
from kafflow.settings import Settings


def with_filter(text: str | bytes, block: str, model: Filter) -> str:
    """The new text. Parameters that only the old filter used are gone, as they would do nothing."""
    yaml = _yaml()
    document = yaml.load(text)
    before = set(_used(document))
    reduce(_own, _place(document["blocks"], block), document["blocks"])["filter"] = _plain(model)
    for name in before - set(_used(document)):
        del document["params"][name]
    return _dumped(yaml, document)


def _place(blocks: Any, block: str) -> tuple[str, ...]:
    """Where the file gives settings to a block, which may be one within a subgraph."""
    if block in blocks:
        return (block,)
    subgraphs = (name for name in blocks if is_subgraph(blocks[name]))
    outer = max((name for name in subgraphs if block.startswith(name + SEPARATOR)), key=len)
    return outer, "overrides", block.removeprefix(outer + SEPARATOR)


def _own(holder: Any, key: str) -> Any:
    """A mapping to change. A copy leaves alone whatever shares it through an alias."""
    holder[key] = mapping = holder[key].copy() if key in holder else CommentedMap()
    mapping.yaml_set_anchor(None)
    if not mapping:
        mapping.fa.set_flow_style()
    return mapping


def moved(text: str, old_folder: Path, new_folder: Path) -> str:
    """A graph's text for a file in another folder, from where it must still find its subgraphs."""
    yaml = _yaml()
    document = yaml.load(text)
    subgraphs = filter(is_subgraph, document["blocks"].values())
    for settings, path in [(each, old_folder / each["graph"]) for each in subgraphs]:
        if path.is_file() and not Path(settings["graph"]).is_absolute():
            settings["graph"] = os.path.relpath(path.resolve(), new_folder.resolve())
    return _dumped(yaml, document)


def in_one_line(model: Filter) -> str:
    """A filter as a graph would give it."""
    return _dumped(_yaml(), _plain(model)).strip()


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 1 << 16
    return yaml


def _dumped(yaml: YAML, data: Any) -> str:
    yaml.dump(data, text := io.StringIO())
    return text.getvalue()


def _used(document: Any) -> Iterator[str]:
    text = repr([document.get("blocks"), document.get("nodes")])
    return (name for name in document.get("params") or () if f"${{{name}}}" in text)


def _plain(value: Any) -> Any:
    """Settings as YAML, without those that have their default."""
    if isinstance(value, Settings):
        mapping = CommentedMap(type=value.type_name())
        mapping.fa.set_flow_style()
        for name, item in value:
            plain, default = _plain(item), type(value).model_fields[name].default
            if item != default and plain != {"type": default}:
                mapping[name] = plain
        return mapping
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if callable(value):
        return TaggedScalar(f"{value.__module__}:{value.__qualname__}", '"', "!python")
    return value
