"""Keeps the hooks out of what Dynamo compiles, so that its graphs are those of a plain run."""

import os
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any

from memcast_hooks import phases
from memcast_hooks.patching import after_import, around


def _watch(dynamo: ModuleType) -> None:
    hooks = os.environ["MEMCAST_HOOKS"]

    @around(dynamo.trace_rules, "check")
    def is_skipped(original: Callable[..., bool], code: object, *args: Any, **kwargs: Any) -> bool:
        return (isinstance(code, CodeType) and code.co_filename.startswith(hooks)) or original(code, *args, **kwargs)

    # It calls modules on tensors that have no memory.
    dynamo.callback_handler.register_start_callback(lambda *_: setattr(phases, "is_compiling", True))
    dynamo.callback_handler.register_end_callback(lambda *_: setattr(phases, "is_compiling", False))


def watch() -> None:
    after_import("torch._dynamo", _watch)
