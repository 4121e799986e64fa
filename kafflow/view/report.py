"""Writes a run's report. Bokeh is imported only once the run is over."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from kafflow import storage
from kafflow.errors import UsageError, from_extra
from kafflow.graph.graph import Graph
from kafflow.graph.planning.outline import Outline
from kafflow.graph.recording.snapshot import Snapshot
from kafflow.graph.summary import Summary
from kafflow.view.summary import cause

Contents = tuple[Summary, Outline, Snapshot]

_NOTHING_NEW = "The saved state had all the rows already, so there was nothing to draw."
_log = logging.getLogger(__name__)


@dataclass
class ReportFile:
    """A report that is still to be written. `about` has the paragraphs under its title."""

    path: Path
    title: str
    about: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        # No data file ends so, and a slip such as `--report log.csv` must not destroy one.
        if self.path.suffix.lower() not in (".html", ".htm") or "\0" in str(self.path):
            raise UsageError(f"the report {str(self.path)!r} needs a name that ends in .html")
        from_extra("bokeh", "report")

    def refuse(self, fault: str | None) -> None:
        """Raise what `files.output_fault` has found, if anything."""
        if fault:
            raise UsageError(f"the report {str(self.path)!r} {fault}")

    @contextmanager
    def written_afterwards(self, contents: Callable[[], Contents]) -> Iterator[None]:
        """Write the page however the context ends. A page that fails must not hide a failure."""
        try:
            yield
        except Exception as failure:
            try:
                self._write(*contents(), cause(failure))
            except Exception as error:
                _log.warning("%s could not be written: %s", self.path, cause(error))
            raise
        except BaseException:
            self._write(*contents())
            raise
        self._write(*contents())

    def _write(
        self, summary: Summary, outline: Outline, snapshot: Snapshot, failure: str = ""
    ) -> None:
        """Write the page whole, or leave what was there, as a run with nothing to show does."""
        is_rerun = snapshot.header["is_rerun"]
        if (is_rerun or (failure and not summary.samples)) and self.path.exists():
            _log.warning("%s is left as it was, since this run had no new rows", self.path)
            return
        from kafflow.view.page import as_html

        about = [*self.about, _NOTHING_NEW] if is_rerun and not failure else self.about
        page = as_html(self.title, about, summary, outline, snapshot, failure)
        with storage.replacing(self.path) as file:
            file.write(page.encode(errors="replace"))


@contextmanager
def reporting(
    graph: Graph, path: str | os.PathLike[str], title: str = "Graph", about: str = ""
) -> Iterator[ReportFile]:
    """Record what a graph does meanwhile, and then write that as one HTML page.

    The path is checked at once. After Ctrl-C or a failure, the page shows the run up to there.
    """
    report = ReportFile(Path(path), title, [about])
    report.refuse(graph.output_fault(report.path))
    recorder = graph.record()

    def contents() -> Contents:
        recorder.detach()
        # A reload may have given the graph other files.
        report.refuse(graph.output_fault(report.path))
        return graph.summary(), graph.outline(), recorder.snapshot()

    with report.written_afterwards(contents):
        yield report
