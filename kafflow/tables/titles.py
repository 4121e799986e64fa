"""Names and orders the columns of a table that is to be written."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from kafflow.graph.block import Stream

EACH = "*"


@dataclass(frozen=True)
class Field:
    """A column to write: a channel of a port's stream, where a complex number counts as two."""

    title: str
    port: str
    channel: int
    is_text: bool
    is_whole: bool = False
    replaces_text: bool = False

    @property
    def is_brief(self) -> bool:
        """Whether a whole number goes without `.0`."""
        return self.is_whole or self.replaces_text


def distinct(titles: Iterable[str]) -> list[str]:
    """The titles, with a number after each that repeats an earlier one."""
    titles = list(titles)
    taken, result, numbers = set(titles), dict[str, None](), dict.fromkeys(titles, 1)
    for title in titles:
        name = title
        while name in result or (name != title and name in taken):
            numbers[title] += 1
            name = f"{title}_{numbers[title]}"
        result[name] = None
    return list(result)


def fields_of(title: str, port: str, stream: Stream, each: bool = False) -> Iterator[Field]:
    """A stream's columns. With `each`, every channel's name goes in place of the title's `*`."""
    named = len(stream.names) == stream.width
    names = stream.names if named else list(map(str, range(stream.width)))
    parts = ("_real", "_imag") if stream.dtype.kind == "c" else ("",)
    for channel, name in enumerate(names):
        suffixed = f"{title}_{name}" if stream.width > 1 else title
        for index, part in enumerate(parts):
            whole_title = (title.replace(EACH, name) if each else suffixed) + part
            yield Field(whole_title, port, channel * len(parts) + index, stream.is_text)


def lay_out(inputs: Mapping[str, Stream], integers: Collection[str]) -> list[Field]:
    """The columns for the port `carry`, and then for those named `columns.` and a title."""
    fields = list(fields_of(EACH, "carry", inputs["carry"], True)) if "carry" in inputs else []
    carried = {field.title: place for place, field in enumerate(fields)}
    chosen = set()
    for port, stream in inputs.items():
        title = port.partition(".")[2]
        for field in fields_of(title, port, stream, EACH in title) if port != "carry" else ():
            field = replace(field, is_whole=title in integers or field.title in integers)
            if title == EACH and field.title in carried:
                fields[carried.pop(field.title)] = replace(field, replaces_text=True)
                continue
            if EACH not in title:
                chosen.add(len(fields))
            fields.append(field)
    # In a clash, a title that the graph spells out stays as it is, since programs look for it.
    order = sorted(range(len(fields)), key=lambda place: place not in chosen)
    for place, title in zip(order, distinct(fields[i].title for i in order), strict=True):
        fields[place] = replace(fields[place], title=title)
    return fields
