"""Finds what keeps alive the tensors that no module or optimizer owns, and the models that a job has done with."""
