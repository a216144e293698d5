"""Under tensor parallelism every rank holds as much, so the first stands for all. It runs in this process."""

import collections
import os
from collections.abc import Callable
from typing import Any

from memcast_hooks.ranks import cards, choice
from memcast_hooks.serving import allowances
from memcast_shared.patching import instead_of

# These reduce through memory that the ranks share. NCCL takes their place, and its allowance that of their buffers.
_SHARING = ("VLLM_ALLREDUCE_USE_SYMM_MEM", "VLLM_ALLREDUCE_USE_FLASHINFER", "VLLM_USE_NCCL_SYMM_MEM")


def prepare(options: Any) -> None:
    ranks = options.tensor_parallel_size * getattr(options, "prefill_context_parallel_size", 1)
    os.environ.update(cards.variables_for_children(ranks) | dict.fromkeys(_SHARING, "0"))
    cards.ask_for(ranks)
    choice.ONLY_RANK = "0"
    options.disable_custom_all_reduce = True
    if options.distributed_executor_backend == "ray":
        options.distributed_executor_backend = "mp"


def adjust(config: Any) -> None:
    config.compilation_config.pass_config.fuse_allreduce_rms = False


def executor() -> type:
    from vllm.v1.executor.uniproc_executor import UniProcExecutor

    class FirstRank(UniProcExecutor):  # type: ignore[misc]
        def _distributed_args(self) -> tuple[str, int, int]:
            return "tcp://localhost:1", 0, 0

        def determine_available_memory(self) -> list[int]:
            available: list[int] = super().determine_available_memory()
            allowances.enforce_limit()
            return available

    return FirstRank


def _without_nccl(library: Any, so_file: str | None = None) -> None:
    functions: dict[str, Callable[..., int]] = collections.defaultdict(lambda: lambda *_: 0)
    library._funcs = functions


def watch() -> None:
    state, communicators = "vllm.distributed.parallel_state", "vllm.distributed.device_communicators"
    instead_of(f"{state}:_node_count")(lambda *_: 1)
    instead_of(f"{state}:in_the_same_node_as")(lambda pg, source_rank=0: [True] * pg.size())
    instead_of(f"{communicators}.shm_broadcast:MessageQueue.create_from_process_group")(lambda *_, **__: None)
    instead_of(f"{communicators}.pynccl_wrapper:NCCLLibrary.__init__")(_without_nccl)
