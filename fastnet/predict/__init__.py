"""The command that applies a saved network to a file."""
