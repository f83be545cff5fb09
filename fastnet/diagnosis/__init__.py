"""A run's logs -> symptoms -> a verdict and advice, all on plain tables."""
