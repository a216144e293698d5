"""Makes the random numbers of a script that sets no seed the same in every run, so that two runs can be compared."""

import os
import sys

from memcast_shared import imports


def _seed() -> int:
    """Ranks must not draw the same name for a file."""
    rank = os.environ.get("RANK", "")
    return int(rank) if rank.isdecimal() else 0


def _seed_python() -> None:
    import random

    random.seed(_seed())
    os.register_at_fork(after_in_child=lambda: random.seed(_seed()))


def start_anew() -> None:
    """For a fork that has become a rank."""
    sys.modules["random"].seed(_seed())
    sys.modules["torch"].default_generator.manual_seed(_seed())
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(_seed())


def watch() -> None:
    imports.watch(["random", "numpy.random"])
    imports.after_import("random", _seed_python)
    imports.after_import("numpy.random", lambda: sys.modules["numpy.random"].seed(_seed()))
    imports.after_import("torch", lambda: sys.modules["torch"].default_generator.manual_seed(_seed()))
