"""The result of the demo, in words."""

from pathlib import Path

from kafflow.graph.summary import Summary

_METERS = {"without the kernels": "left_without_kernels", "with the kernels": "left_with_kernels"}
_SCENE = "A simulated loudspeaker distorts, a room echoes it, and a second talker joins in."
_MEASURE = "Echo removed in the second half, with any harm to that talker counted as echo:"


def _reductions(summary: Summary) -> dict[str, float]:
    """Each canceller's echo reduction, from the meters of the graph `demo`."""
    power = {name: float(each.get("power_db", 0)) for name, each in summary.figures.items()}
    return {label: power["echo"] - power[name] for label, name in _METERS.items()}


def describe(summary: Summary, folder: Path) -> str:
    """The result, for a terminal."""
    lines = [
        _SCENE,
        _MEASURE,
        "",
        *(f"  {label:<20} {db:5.1f} dB" for label, db in _reductions(summary).items()),
        "",
        f"Listen to mic.wav and the results beside it, in {folder}.",
        "For your own recordings: kafflow run echo --far FAR --mic MIC --out OUT",
    ]
    return "\n".join(lines)


def paragraphs(summary: Summary) -> list[str]:
    """The result, for a report."""
    results = (f"{db:.1f} dB {label}" for label, db in _reductions(summary).items())
    return [_SCENE, f"{_MEASURE} {', and '.join(results)}."]
