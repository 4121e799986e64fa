"""The live monitor: a process between a running graph and a browser."""
