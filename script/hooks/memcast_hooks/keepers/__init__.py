"""Finds what keeps the tensors alive that no module or optimizer owns."""
