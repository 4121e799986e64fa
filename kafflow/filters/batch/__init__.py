"""Models that are fitted to a whole table at once."""
