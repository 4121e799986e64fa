"""A running graph's figures, for Prometheus."""

import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from kafflow import __version__
from kafflow.errors import from_extra
from kafflow.graph.graph import Graph
from kafflow.graph.rhythm import Rhythm
from kafflow.graph.summary import Figures, Progress
from kafflow.view.loopback import serving

_PATIENCE_SECONDS = 1.0
_SHARE_OF_TIME = 0.01
# The figures that alerts need: each with its kind, name, factor and meaning.
_VITAL = {
    "dropouts": ("Counter", "dropouts", 1, "Gaps in a device's audio."),
    "load_percent": ("Gauge", "load_ratio", 0.01, "The share of real time that the graph takes."),
    "connected": ("Gauge", "link_peers", 1, "The peers that a link is in touch with."),
}


def _label(text: str) -> str:
    """Text that can be sent as UTF-8, which a file's name need not be."""
    return text.encode(errors="backslashreplace").decode()


def _numbers(figures: Mapping[str, Figures]) -> Iterator[tuple[str, str, float]]:
    for block, each in figures.items():
        for name, value in each.items():
            if not isinstance(value, str):
                yield _label(block), _label(name), float(value)


class _Collector:
    """Has the graph's own thread read its figures, between buffers and only when scraped."""

    def __init__(self, graph: Graph, name: str) -> None:
        self._core = from_extra("prometheus_client.core", "metrics")
        self._graph, self._name = graph, name
        self._fresh = threading.Event()
        self._rhythm = Rhythm(0, 0, _SHARE_OF_TIME)
        self._read()

    def _read(self) -> None:
        recent = {block: report.figures for block, report in self._graph.status().items()}
        self._reading = self._graph.summary(), recent, time.monotonic()
        self._fresh.set()

    def progress(self, samples: int, total: int | None) -> None:
        if not self._fresh.is_set() and self._rhythm.due:
            with self._rhythm.beat():
                self._read()

    def _family(self, kind: str, name: str, meaning: str, **options: Any) -> Any:
        return getattr(self._core, f"{kind}MetricFamily")(f"kafflow_{name}", meaning, **options)

    def collect(self) -> Iterator[Any]:
        self._fresh.clear()
        self._fresh.wait(_PATIENCE_SECONDS)
        summary, recent, read_at = self._reading
        about = {"graph": _label(self._name), "version": __version__}
        yield self._family("Info", "run", "What is running.", value=about)
        yield self._family("Counter", "samples", "Rows taken in.", value=summary.samples)
        age = time.monotonic() - read_at
        yield self._family("Gauge", "reading_age_seconds", "The age of these figures.", value=age)
        for figure, (kind, name, factor, meaning) in _VITAL.items():
            family = self._family(kind, name, meaning, labels=["block"])
            for block, each, value in _numbers(recent):
                if each == figure:
                    family.add_metric([block], factor * value)
            yield family
        for name, meaning, figures in (
            ("figure", "A figure of the summary so far.", summary.figures),
            ("recent_figure", "A figure of the last moment.", recent),
        ):
            family = self._family("Gauge", name, meaning, labels=["block", "figure"])
            for block, figure, value in _numbers(figures):
                family.add_metric([block, figure], value)
            yield family


@contextmanager
def metrics(graph: Graph, name: str, port: int) -> Iterator[Progress]:
    """Serve a graph's metrics on loopback. The graph must be run with the progress it gives."""
    prometheus = from_extra("prometheus_client", "metrics")
    registry, collector = prometheus.CollectorRegistry(), _Collector(graph, name)
    registry.register(collector)
    prometheus.ProcessCollector(registry=registry)
    with serving(prometheus.make_wsgi_app(registry), port) as address:
        print(f"Metrics are at {address}/metrics", file=sys.stderr, flush=True)
        yield collector.progress
