"""Losses: what an error costs. One to a file."""
