"""The HTML tables of reports and monitors. All text goes in through `escape`."""

from collections.abc import Mapping
from html import escape

from kafflow.view.summary import figure

_MOST_TIMES = 8


def figures_table(figures: Mapping[str, float | int | str]) -> str:
    """The figures of one block, each beside its baselines."""
    rows = []
    for name in _beside_baselines(list(figures)):
        label, text = map(escape, figure(name, figures[name]))
        kind = "number words" if isinstance(figures[name], str) else "number"
        cells = f'<td class="name">{label}</td><td class="{kind}">{text}</td>'
        rows.append(f'<tr class="{"baseline" * ("baseline_" in name)}">{cells}</tr>')
    return f"<table>{''.join(rows)}</table>"


def _beside_baselines(names: list[str]) -> list[str]:
    """The names, with `baseline_linear_ber` moved up to follow `ber`."""

    def place(name: str) -> int:
        _, is_baseline, rest = name.partition("baseline_")
        rivals = (own for own in names if is_baseline and rest.endswith(f"_{own}"))
        return names.index(next(rivals, name))

    return sorted(names, key=place)


def times_table(seconds: Mapping[str, float]) -> str:
    """A bar for each of the slowest blocks."""
    ranked = sorted(seconds.items(), key=lambda item: -item[1])
    if len(others := ranked[_MOST_TIMES - 1 :]) > 1:
        ranked[_MOST_TIMES - 1 :] = [(f"{len(others):,} others", sum(spent for _, spent in others))]
    longest = max((spent for _, spent in ranked), default=0) or 1
    rows = (
        f'<tr><th>{escape(name)}</th><td><div class="bar" style="width:{spent / longest:.1%}">'
        f'</div></td><td class="number">{_duration(spent)}</td></tr>'
        for name, spent in ranked
    )
    return f'<table class="times">{"".join(rows)}</table>'


def _duration(seconds: float) -> str:
    return f"{seconds:,.1f} s" if seconds >= 1 else f"{1000 * seconds:.1f} ms"
