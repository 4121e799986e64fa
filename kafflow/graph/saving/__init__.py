"""Keeps a run's state on disk, so that a later run can carry on from it."""
