"""What is measured of a run while it is paused. Nothing here writes to a run."""
