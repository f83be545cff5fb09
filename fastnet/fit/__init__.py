"""The command that goes from a table to a saved network."""
