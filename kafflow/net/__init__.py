"""The wire format, and links between processes."""
