"""Waits for a job to import vLLM, which others never pay for."""

import socket
from collections.abc import Callable
from typing import Any

from memcast_hooks.serving import allowances, engine, kernel_libraries, one_rank
from memcast_shared import imports
from memcast_shared.patching import around


def _bind(original: Callable[..., None], own: socket.socket, address: Any) -> None:
    """`vllm serve` takes its port before it starts the engine."""
    if own.family == socket.AF_UNIX:
        original(own, address)


def _on_import() -> None:
    around("socket:socket.bind")(_bind)
    kernel_libraries.watch()


def watch() -> None:
    around("vllm.engine.arg_utils:EngineArgs.create_engine_config")(engine.start)
    imports.after_import("vllm", _on_import)
    one_rank.watch()
    allowances.watch()
