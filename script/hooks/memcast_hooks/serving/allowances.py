"""What a real card gives to others than PyTorch. vLLM must find it taken, and at the times that it would be.

hardware/serving.h has the figures.
"""

import ctypes
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from memcast_hooks.recorder import fact
from memcast_shared.patch_table import version_in
from memcast_shared.patching import around

# Newer releases load more kernels while they profile.
_MORE_KERNELS, _MORE_KERNELS_SINCE = 80 << 20, (0, 27)


class _Taken(NamedTuple):
    at_start: int
    later: int  # vLLM charges only this part to its share of the card.


_taken = _Taken(0, 0)


def _null_gpu() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _take(size: int) -> None:
    os.environ["NULL_GPU_CONTEXT_BYTES"] = str(size)


def outside_pytorch() -> int:
    return sum(_taken)


def begin(ranks: int, version: str) -> None:
    global _taken
    context, kernels, nccl, late_nccl, graph = map(int, os.environ["MEMCAST_SERVING_ALLOWANCES"].split())
    kernels += _MORE_KERNELS if version_in(version) >= _MORE_KERNELS_SINCE else 0
    _taken = _Taken(context + nccl, kernels + late_nccl) if ranks > 1 else _Taken(context, kernels)
    _take(_taken.at_start)
    os.environ["NULL_GPU_GRAPH_BYTES"] = str(graph)
    fact("serving nccl", nccl + late_nccl if ranks > 1 else 0)


def enforce_limit() -> None:
    """Until its cache is sized, a model may be larger than the card. That shows by how much."""
    _null_gpu().null_gpu_limit_to_card()


def watch() -> None:
    @around("vllm.v1.worker.gpu_worker:Worker.init_device")
    def init_device(original: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
        original(*args, **kwargs)
        _take(outside_pytorch())
