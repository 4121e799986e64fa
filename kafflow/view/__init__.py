"""What people see: progress, summaries and the reference."""
