"""Searches a graph's filter settings on the user's data."""
