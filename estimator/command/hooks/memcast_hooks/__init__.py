"""Tells memcast's recorder what only Python knows of a script: its modules, optimizers, loaders and source lines."""

import os
from types import ModuleType

from memcast_hooks import warming
from memcast_hooks.patching import after_import, before_import


def wait_for_torch() -> None:
    before_import("torch", _load_null_gpu)
    after_import("torch", _watch)


def _load_null_gpu() -> None:
    """It is loaded already, unless a shell script has set LD_PRELOAD anew."""
    import ctypes

    warming.note_import_of_torch()
    for library in os.environ["MEMCAST_NULL_GPU"].split():
        ctypes.CDLL(library, os.RTLD_GLOBAL)


def _watch(torch: ModuleType) -> None:
    from memcast_hooks import refusals

    refusals.require_matching(torch)

    from memcast_hooks import run

    run.watch()
