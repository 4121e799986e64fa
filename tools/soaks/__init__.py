"""The scenes of tools/soak.py."""
