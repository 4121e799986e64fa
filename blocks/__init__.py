"""The block library. Each file holds one block, such as `kafflow.blocks.DelayEmbedding`."""

from typing import TYPE_CHECKING, Any

from kafflow import catalog


def _find(name: str) -> Any:
    if found := catalog.find_class(__name__, name):
        return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [catalog.require(__name__, name).__name__ for name in catalog.names(__name__)]


if TYPE_CHECKING:
    from kafflow.blocks._constructors import *  # noqa: F403
else:
    __getattr__ = _find
