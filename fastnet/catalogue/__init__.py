"""Activations, inits, norms, optimizers and schedules: declarations and plain NumPy."""
