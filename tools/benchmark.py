"""Times kafflow beside its peers, in one run, and prints the ratios.

Each row alternates between the two sides and keeps each side's least CPU time, on one thread.
docs/performance.md says what the peers need.
"""

import argparse
import importlib
import os
import pkgutil
import sys
from pathlib import Path

HEADER = f"{'work':<50} {'kafflow':>9} {'peer':>9} {'ratio':>7} {'must':>5} {'aim':>5}  against"


def main() -> int:
    """Run each module of `benchmarks` that defines `rows`."""
    # BLAS reads this as it loads.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if "--avx2" in sys.argv:
        # Numba reads these as it loads. The C++ peers are built for the same processor.
        os.environ |= {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    from benchmarks.harness import PeerMissingError

    folder = str(Path(__file__).with_name("benchmarks"))
    modules = [
        importlib.import_module(f"benchmarks.{m.name}") for m in pkgutil.iter_modules([folder])
    ]
    groups = {m.__name__.partition(".")[2]: m.rows for m in modules if hasattr(m, "rows")}
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--quick", action="store_true", help="fewer sizes and repeats")
    parser.add_argument("--check", action="store_true", help="fail if a row misses its must")
    parser.add_argument("--avx2", action="store_true", help="compile both sides for AVX2 alone")
    parser.add_argument("--only", nargs="+", choices=groups, default=groups, help="these groups")
    options = parser.parse_args()
    failures = 0
    print(HEADER)
    for name in options.only:
        try:
            for row in groups[name](options.quick):
                print(row, flush=True)
                failures += row.missed
        except PeerMissingError as error:
            print(f"{name}: NOT MEASURED: {error}")
            failures += 1
    print(
        f"{failures} rows missed their must or lacked their peer." if failures else "All musts met."
    )
    return int(options.check and failures > 0)


if __name__ == "__main__":
    sys.exit(main())
