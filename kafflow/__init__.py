"""Kernel adaptive filters as composable stream blocks.

>>> import kafflow as kf
>>> model = kf.QKLMS(kernel=kf.Gaussian(width=1.0), step_size=0.5)
>>> model.run([[0.0], [0.0], [0.0]], [1.0, 1.0, 1.0])
array([0.  , 0.5 , 0.75])
"""

import importlib
from typing import TYPE_CHECKING, Any

from kafflow import catalog
from kafflow.errors import (
    BusyError,
    DataError,
    DeviceError,
    DivergenceError,
    GoneError,
    KafflowError,
    LinkError,
    UsageError,
    WidthWarning,
)

if TYPE_CHECKING:
    from kafflow import blocks, design
    from kafflow._constructors import *  # noqa: F403
    from kafflow.echo.interface import EchoCanceller
    from kafflow.filters.base import Filter, load
    from kafflow.graph.graph import Graph
    from kafflow.net.control.client import Remote
    from kafflow.view.report import reporting

__version__ = "0.1.0"
__all__ = [
    "BusyError",
    "DataError",
    "DeviceError",
    "DivergenceError",
    "EchoCanceller",
    "Filter",
    "GoneError",
    "Graph",
    "KafflowError",
    "LinkError",
    "Remote",
    "UsageError",
    "WidthWarning",
    "blocks",
    "design",
    "load",
    "reporting",
]

# Numba takes a third of a second to import, so nothing that needs it is imported until it is used.
_HOMES = {
    "EchoCanceller": "echo.interface",
    "Filter": "filters.base",
    "KernelKalman": "filters.batch.kernel_kalman",
    "KernelRidge": "filters.batch.ridge",
    "load": "filters.base",
    "Graph": "graph.graph",
    "reporting": "view.report",
    "Remote": "net.control.client",
}
# Blocks are reached through `kafflow.blocks`.
_FAMILIES = [family for family in catalog.FAMILIES if family != "kafflow.blocks"]


def _find(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"kafflow.{_HOMES[name]}"), name)
    if name in ("blocks", "design"):
        return importlib.import_module(f"kafflow.{name}")
    for family in _FAMILIES:
        if found := catalog.find_class(family, name):
            return found
    raise AttributeError(f"module 'kafflow' has no attribute {name!r}")


def __dir__() -> list[str]:
    parts = (catalog.find(family, name) for family in _FAMILIES for name in catalog.names(family))
    return list({*__all__, *_HOMES, *(part.__name__ for part in parts)})


# A type checker that saw this would let any misspelt name pass.
if not TYPE_CHECKING:
    __getattr__ = _find
