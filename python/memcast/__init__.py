"""Predicts the GPU memory of a PyTorch model without a GPU, by exporting it and running the `memcast` command."""

from memcast._api import Options, assert_fits, estimate
from memcast._executable import BadInputError, CannotTellError, MemcastError
from memcast._profile import Profile

__all__ = ["BadInputError", "CannotTellError", "MemcastError", "Options", "Profile", "assert_fits", "estimate"]
