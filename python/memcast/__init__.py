"""Predicts the GPU memory of a PyTorch model without a GPU."""

from memcast._api import Options, advise, assert_fits, estimate, estimate_command, fit, plan
from memcast._executable import BadInputError, CannotTellError, MemcastError
from memcast._profile import Advice, Fit, Plan, Profile

__all__ = [
    "Advice",
    "BadInputError",
    "CannotTellError",
    "Fit",
    "MemcastError",
    "Options",
    "Plan",
    "Profile",
    "advise",
    "assert_fits",
    "estimate",
    "estimate_command",
    "fit",
    "plan",
]
