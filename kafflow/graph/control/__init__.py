"""Changing a graph while it runs: live settings, freezing, resetting, saving and reloading."""
