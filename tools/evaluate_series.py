"""Scores the sensor graphs on the real series, beside persistence, RLS and River.

Every figure comes from a shipped graph with its default settings, but for Silverbox's.
docs/sensors.md gives the method.
"""

import argparse
import sys
from pathlib import Path

from benchmarks.harness import DATA
from evaluations import anomalies, gaps, predictions, silverbox

PARTS = {
    "predictions": predictions.rows,
    "silverbox": silverbox.rows,
    "gaps": gaps.rows,
    "anomalies": anomalies.rows,
}


def main() -> int:
    """Print each part's figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder that holds series/")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="these parts")
    parser.add_argument("--series", default="", help="forecast only the names with this pattern")
    parser.add_argument("--river", action="store_true", help="run River too, which takes minutes")
    parser.add_argument("--check", action="store_true", help="fail if a figure misses its must")
    options = parser.parse_args()
    misses = 0
    for name in options.only:
        print(f"\n{name}")
        for row in PARTS[name](options.data / "series", options):
            print(f"  {row}", flush=True)
            misses += not row.met
    print(f"\n{misses} figures missed their must." if misses else "\nAll musts met.")
    return int(options.check and misses > 0)


if __name__ == "__main__":
    sys.exit(main())
