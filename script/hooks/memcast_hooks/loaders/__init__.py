"""Skips the batches of a DataLoader that repeat, and says what that leaves in doubt."""
