"""Reads a graph file into plain blocks, with its parameters and subgraphs filled in."""
