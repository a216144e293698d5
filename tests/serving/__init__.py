"""Holds memcast to the start-up logs of vLLM on real cards."""
