"""Published experiments, each as a table of checks and a figure."""
