"""Splits a graph among processes and machines."""
