"""Runs vLLM until it has sized its cache, with one rank in one process."""
