"""Runs a graph from the callbacks of sound devices."""
