"""Adaptive filters, one to a file. `parts` holds what they share."""
