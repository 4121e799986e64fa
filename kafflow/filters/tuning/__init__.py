"""The parts that let a filter work with no settings: scales, ranking, mixtures and restarts."""
