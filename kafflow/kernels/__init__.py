"""Kernel functions, one to a file."""
