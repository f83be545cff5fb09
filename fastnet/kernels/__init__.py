"""The operations of a network, the training loop, and where they keep their numbers."""
