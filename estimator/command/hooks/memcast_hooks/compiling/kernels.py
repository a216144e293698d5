"""Inductor plans its buffers and tunes as it would on the card. Triton's kernels are not compiled, and do nothing."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import torch

from memcast_hooks import places
from memcast_hooks.patching import after_import, around
from memcast_hooks.recorder import Confidence, assume, fact, native


def _forget(arguments: Iterable[object]) -> None:
    for argument in arguments:
        if isinstance(argument, torch.Tensor):
            native.memcast_forget_contents(argument._cdata)


class _Launcher(SimpleNamespace):
    n_spills = 0

    def __call__(self, *_: object, **__: object) -> None:
        return None


def _run_generated(kernel: Any, *args: Any, stream: int, benchmark_run: bool = False, **kwargs: Any) -> None:
    if len(kernel.configs) > 1:  # Timing each takes the same memory: copies of what it changes, and a cache's worth.
        kernel.configs = kernel.configs[:1]
        kernel.bench(_Launcher(config=kernel.configs[0]), *args, **kwargs)
    named = zip(kernel.fn.arg_names, args, strict=False)
    _forget(argument for name, argument in named if not name.startswith("in_ptr") or name in kernel.mutated_arg_names)


def _watch_generated(heuristics: ModuleType) -> None:
    heuristics.CachingAutotuner.precompile = lambda *_, **__: None
    heuristics.CachingAutotuner.run = _run_generated


def _watch_written(jit: ModuleType) -> None:
    jit.JITFunction.run = lambda _, *args, **kwargs: _forget((*args, *kwargs.values()))


def _describe_card(_: object, device: int) -> dict[str, int]:
    card: Any = torch.cuda.get_device_properties(device)
    figures = {"max_shared_mem": card.shared_memory_per_block_optin, "multiprocessor_count": card.multi_processor_count}
    unknown = dict.fromkeys(["sm_clock_rate", "mem_clock_rate", "mem_bus_width"], 1)
    return figures | unknown | {"max_num_regs": 65536, "warpSize": 32}


def _watch_driver(driver: ModuleType) -> None:
    driver.CudaUtils.__init__ = lambda _: None  # It would compile a module that calls the driver.
    driver.CudaUtils.get_device_properties = _describe_card


def _watch_padding(padding: Any) -> None:
    """memcast runs the job once with every product padded that might be, and once with none."""

    def is_faster(*_: object) -> bool:
        fact("has_padded", 1)
        words = "timing decides whether torch.compile pads a product, and the larger of all and none is taken"
        assume(Confidence.UPPER_BOUND, words, "")
        return os.environ["MEMCAST_PADS"] == "1"

    setattr(padding, "is_padded_faster" if hasattr(padding, "is_padded_faster") else "should_pad", is_faster)
    padding.is_mm_compute_bound = lambda *_: True  # That goes by the card's clocks, which memcast does not know.


def _watch_choices(selection: ModuleType) -> None:
    @around(selection.AlgorithmSelectorCache, "__call__")
    def choose(
        original: Callable[..., Any], cache: Any, name: str, choices: list[Any], *args: Any, **kwargs: Any
    ) -> Any:
        if len(choices) > 1:
            words = "timing chooses among kernels, which takes memory of its own, and the first is taken"
            assume(Confidence.APPROXIMATE, words, places.here())
        return original(cache, name, choices[:1], *args, **kwargs)


def _use_own_caches(*_: object) -> None:
    """A graph without kernels must not reach the user's cache, whatever the script has set by now."""
    for variable in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
        os.environ[variable] = str(Path(os.environ["MEMCAST_LOGS"], variable.lower(), str(os.getpid())))
    from torch._functorch import config as autograd
    from torch._inductor import config

    config.fx_graph_cache = config.autotune_local_cache = config.bundle_triton_into_fx_graph_cache = False
    config.fx_graph_remote_cache = config.autotune_remote_cache = False
    autograd.enable_autograd_cache = autograd.enable_remote_autograd_cache = False
    config.compile_threads = 1


def watch() -> None:
    after_import("torch._dynamo", lambda dynamo: dynamo.callback_handler.register_start_callback(_use_own_caches))
    after_import("torch._inductor.runtime.triton_heuristics", _watch_generated)
    after_import("torch._inductor.fx_passes.pad_mm", _watch_padding)
    after_import("torch._inductor.select_algorithm", _watch_choices)
    after_import("torch.utils._triton", lambda module: setattr(module, "triton_hash_with_backend", lambda: "null GPU"))
    after_import("triton.runtime.jit", _watch_written)
    after_import("triton.backends.nvidia.driver", _watch_driver)
