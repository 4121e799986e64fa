"""Moves rows between the schedule and files, functions, callers and links."""
