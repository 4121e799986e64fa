"""Checks a graph's blocks, connections and files, and gives each block a fresh state."""
