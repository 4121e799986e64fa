"""The errors and the warning that kafflow raises."""

import difflib
import importlib
from collections.abc import Iterable
from typing import Any


class KafflowError(Exception):
    """A failure whose message names its cause. Commands print it and exit with status 1."""


class UsageError(KafflowError, ValueError):
    """A mistake in a call, a setting or a graph. Commands print it and exit with status 2."""


class MemoryLimitError(UsageError):
    """Settings that ask for more memory than the machine can give."""


class CompilationError(KafflowError):
    """A function of the user's cannot be compiled. `details` has the compiler's full message."""

    details = ""


class DataError(KafflowError, ValueError):
    """A file or a stream holds something that cannot be used."""


class EmptyError(DataError):
    """A file or a stream holds no data at all."""


class DeviceError(KafflowError):
    """A sound device, or what is needed to reach it, is missing or has failed."""


class LinkError(KafflowError):
    """A link between processes cannot deliver."""


class ForgottenError(LinkError):
    """A receiver lacks rows that it once acknowledged, and that the sender has let go."""


class BusyError(KafflowError):
    """A graph or a filter cannot serve a call, as it is occupied with another."""


class GoneError(KafflowError):
    """The graph that is to be steered is not running."""


class DivergenceError(KafflowError, ArithmeticError):
    """A filter's prediction overflowed."""


class WidthWarning(UserWarning):
    """A kernel's width or a step size does not suit the scale of the data."""


def from_extra(module: str, extra: str) -> Any:
    """Import a module that one of kafflow's extras installs, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise KafflowError(f"{module} is not installed; {_how_to_install(extra)}") from None


def _how_to_install(extra: str) -> str:
    """It names the packages themselves, as a wheel leaves no folder, and no index has kafflow."""
    from importlib.metadata import distributions

    lines = [line for found in distributions(name="kafflow") for line in found.requires or ()]
    needed = {line.partition(";")[0] for line in lines if line.endswith(f'extra == "{extra}"')}
    packages = " ".join(f'"{package}"' for package in sorted(needed))
    in_folder = f'in kafflow\'s folder, run: pip install ".[{extra}]"'
    return f"run: pip install {packages} (or, {in_folder})" if packages else in_folder


def correction(given: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, if any is near."""
    names = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(str(given).casefold(), names, n=1)
    return f"; did you mean {names[close[0]]!r}?" if close else ""


def suggestion(given: object, known: Iterable[str]) -> str:
    """The `correction`, or else all the known names."""
    names = {name.casefold(): name for name in known}.values()
    return correction(given, names) or (f"; choose from {', '.join(names)}" if names else "")
