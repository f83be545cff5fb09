"""Whatever runs several sweeps to answer one question."""
