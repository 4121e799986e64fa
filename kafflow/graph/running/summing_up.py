"""Gathers what the blocks and the run itself have to say into a summary."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from kafflow.graph.running.execution import Execution
from kafflow.graph.running.network import Network
from kafflow.graph.summary import Figures, Summary


def sum_up(execution: Execution) -> Summary:
    """How an execution has gone so far."""
    stages, reports = execution.stages, execution.reports()
    notes = [*execution.notes, *_uneven_inputs(execution.network)]
    for name, report in reports.items():
        notes += [f"{name}: {stages[name].member.worded(note)}" for note in report.notes]
    for name, pump in execution.network.pumps.items():
        notes += [f"{name}: {note}" for note in pump.get_notes()]
    for name, stage in stages.items():
        notes += [f"{name}: {key} was set to {value}" for key, value in stage.changes.items()]
    figures = {name: report.figures for name, report in reports.items() if report.figures}
    for path, written in execution.spared.items():
        notes.append(f"{path} is as it was; what this run made of it is in {written.name}")
        _redirect(figures, path, written)
    return Summary(execution.is_complete, execution.samples, execution.seconds, figures, notes)


def _redirect(figures: Mapping[str, Figures], path: Path, written: Path) -> None:
    """A sink does not know that its file has gone under another name."""
    for own in figures.values():
        if Path(str(own.get("wrote"))).resolve() == path:
            own["wrote"] = str(written)


def _uneven_inputs(network: Network) -> Iterator[str]:
    for name, (node, ports) in network.readers.items():
        stage, length = network.stages[name], node.position - node.tail
        for port, cursor in zip(ports, node.inputs, strict=True):
            source = network.stages[stage.sources[port][0]]
            if not node.finished or source.passive or stage.passive:
                continue
            if cursor.ring.written < length:
                filler = "missing" if stage.padding != 0 else "0"
                short = length - cursor.ring.written
                yield f"{name}: {port} ended {short:,} samples early, and was then {filler}"
            elif cursor.ring.written > length:
                yield f"{name}: {port} is longer than the other inputs; its end was not used"
