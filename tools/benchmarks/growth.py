"""CPU time and peak memory, at a usual size and at ten times it. The memory needs Linux."""

import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

KAFFLOW = [sys.executable, "-m", "kafflow"]
# A process starts with its parent's peak, so a small one stands between.
_LAUNCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"""
_MOST_TIME, _MOST_MEMORY = 12, 1.25


class Usage(NamedTuple):
    """What some work took."""

    seconds: float
    peak_mib: float


class Growth(NamedTuple):
    """If it is `binding`, time must grow no faster than the input, and memory hardly at all."""

    usual: Usage
    tenfold: Usage
    binding: bool = False

    @property
    def missed(self) -> bool:
        """Whether it is binding, and grew too fast."""
        return self.binding and (
            self.tenfold.seconds > _MOST_TIME * self.usual.seconds
            or self.tenfold.peak_mib > _MOST_MEMORY * self.usual.peak_mib
        )

    def __str__(self) -> str:
        return (
            f"tenfold input: {self.tenfold.seconds / self.usual.seconds:.1f}x the time,"
            f" peak {self.usual.peak_mib:.0f} to {self.tenfold.peak_mib:.0f} MiB"
        )


def _memory_mib(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def of_call(work: Callable[[], object]) -> Usage:
    """The peak is what the call added to this process."""
    Path("/proc/self/clear_refs").write_text("5")
    before, started = _memory_mib("VmRSS"), time.process_time()
    work()
    return Usage(time.process_time() - started, max(_memory_mib("VmHWM") - before, 0))


def of_command(*arguments: object, cwd: Path | None = None) -> Usage:
    """A whole `kafflow` command. If it starts others, the peak is that of the largest."""
    command = [sys.executable, "-c", _LAUNCHER, *KAFFLOW, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    if done.returncode:
        raise RuntimeError(f"kafflow {' '.join(map(str, arguments))} failed:\n{done.stderr}")
    return Usage(*map(float, done.stdout.split()))
