"""What the package and the hooks in a script's process both use. It imports no PyTorch."""
