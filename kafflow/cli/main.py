"""The command line, and the exit status of each outcome."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from kafflow import __version__, plugins
from kafflow.cli.parser import CommandParser
from kafflow.errors import KafflowError, UsageError, suggestion

# Each command is the function of its name in a module of this package.
_COMMANDS = {
    "demo": ("demo", "see a kernel filter beat a linear one on a simulated echo"),
    "run": ("running", "run a graph; `run GRAPH --help` lists its options"),
    "monitor": ("monitoring", "see and steer a running graph in a browser"),
    "set": ("steering", "change the live settings of a running graph, or list them"),
    "freeze": ("steering", "have a running graph's filters stop learning"),
    "thaw": ("steering", "have them learn again"),
    "reset": ("steering", "have blocks of a running graph forget what they have learnt"),
    "save": ("steering", "save a running graph's state, or one of its filters"),
    "reload": ("steering", "have a running graph read its file again"),
    "fleet": ("fleet", "run a graph over many files or keys, on many cores or machines"),
    "tune": ("tuning", "search a graph's filter settings on your data"),
    "check": ("checking", "report every mistake in a graph, without running it"),
    "compile": ("compiling", "compile ahead of time, so that first runs start at once"),
    "graphs": ("browsing", "list the shipped graphs"),
    "show": ("browsing", "print a shipped graph, to start your own from"),
    "blocks": ("browsing", "list the blocks, filters and kernels, or describe one"),
    "schema": ("browsing", "print a JSON Schema of graph files, for editors"),
    "devices": ("browsing", "list the sound devices"),
    "keygen": ("keys", "make a pair of keys, for links between machines"),
}


def _dispatch(arguments: Sequence[str]) -> int:
    listing = "\n".join(f"  {name:<9} {purpose}" for name, (_, purpose) in _COMMANDS.items())
    parser = argparse.ArgumentParser(
        "kafflow",
        usage="kafflow COMMAND ...",
        description=f"Kernel adaptive filters as stream blocks.\n\ncommands:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"kafflow {__version__}")
    parser.add_argument("command", help=argparse.SUPPRESS)
    name = parser.parse_args(arguments[:1] or ["--help"]).command
    if name not in _COMMANDS:
        raise UsageError(f"there is no command {name!r}{suggestion(name, _COMMANDS)}")
    module, purpose = _COMMANDS[name]
    command = getattr(importlib.import_module(f"kafflow.cli.{module}"), f"{name}_command")
    return command(CommandParser(name, purpose), arguments[1:]) or 0


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command: 0 if all the data went through, 2 for a mistake in the call, else 1."""
    # A command has no use for BLAS's threads, so it need not start them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        status = _dispatch(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (KafflowError, OSError, MemoryError) as error:
        print(str(error) or "out of memory", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 1
    except Exception as error:
        if (message := plugins.blame(error)) is None:
            raise
        print(message, file=sys.stderr)
        return 1
