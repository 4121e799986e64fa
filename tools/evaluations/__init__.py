"""The parts of `evaluate_series.py`."""
