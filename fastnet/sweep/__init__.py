"""Settings -> grid -> workers -> store. `run.Sweep` is the way in."""
