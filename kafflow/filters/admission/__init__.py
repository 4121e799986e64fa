"""Admission rules: which samples are worth learning. One to a file."""
