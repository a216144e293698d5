"""Inductor plans its buffers and tunes as it would on the card. Triton's kernels are not compiled, and do nothing."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from memcast_hooks import places
from memcast_hooks.compiling import dynamo
from memcast_hooks.recorder import assume, fact, native
from memcast_shared.enums import Confidence
from memcast_shared.patching import around, instead_of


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
    kernel.launchers = [_Launcher(config=kernel.configs[0])]  # Inductor looks at it when it times a fusion.
    named = zip(kernel.fn.arg_names, args, strict=False)
    _forget(argument for name, argument in named if not name.startswith("in_ptr") or name in kernel.mutated_arg_names)


def _run_written(_: object, /, *args: Any, **kwargs: Any) -> None:
    _forget((*args, *kwargs.values()))


def _describe_card(device: int) -> dict[str, int]:
    card: Any = torch.cuda.get_device_properties(device)
    figures = {"max_shared_mem": card.shared_memory_per_block_optin, "multiprocessor_count": card.multi_processor_count}
    unknown = dict.fromkeys(["sm_clock_rate", "mem_clock_rate", "mem_bus_width"], 1)
    return figures | unknown | {"max_num_regs": 65536, "warpSize": 32}


def _make_driver(utilities: Any) -> None:
    """The real one would compile a module that calls the driver."""
    utilities.get_device_properties = _describe_card


def _is_padded_faster(*_: object) -> bool:
    """memcast runs the job once with every product padded that might be, and once with none."""
    fact("has_padded", 1)
    words = "timing decides whether torch.compile pads a product, and the larger of all and none is taken"
    assume(Confidence.UPPER_BOUND, words, "")
    return os.environ["MEMCAST_PADS"] == "1"


def _choose(original: Callable[..., Any], cache: Any, name: str, choices: list[Any], *args: Any, **kwargs: Any) -> Any:
    if len(choices) > 1:
        words = "timing chooses among kernels, which takes memory of its own, and the first is taken"
        assume(Confidence.APPROXIMATE, words, places.here())
    return original(cache, name, choices[:1], *args, **kwargs)


def _use_own_caches(start_compiling: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
    """A graph without kernels must not reach the user's cache, whatever the script has set by now."""
    for variable in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
        os.environ[variable] = str(Path(os.environ["MEMCAST_LOGS"], variable.lower(), str(os.getpid())))
    from torch._functorch import config as autograd
    from torch._inductor import config

    config.fx_graph_cache = config.autotune_local_cache = config.bundle_triton_into_fx_graph_cache = False
    config.fx_graph_remote_cache = config.autotune_remote_cache = False
    autograd.enable_autograd_cache = autograd.enable_remote_autograd_cache = False
    config.compile_threads = 1
    start_compiling(*args, **kwargs)


def watch() -> None:
    tuner, padding = "torch._inductor.runtime.triton_heuristics:CachingAutotuner", "torch._inductor.fx_passes.pad_mm"
    around(dynamo.START)(_use_own_caches)
    instead_of(f"{tuner}.precompile")(lambda *_, **__: None)
    instead_of(f"{tuner}.run")(_run_generated)
    instead_of(f"{padding}:should_pad", f"{padding}:is_padded_faster")(_is_padded_faster)
    instead_of(f"{padding}:is_mm_compute_bound")(lambda *_, **__: True)  # That goes by clocks, which memcast lacks.
    around("torch._inductor.select_algorithm:AlgorithmSelectorCache.__call__")(_choose)
    instead_of("torch.utils._triton:triton_hash_with_backend")(lambda: "null GPU")
    instead_of("triton.runtime.jit:JITFunction.run")(_run_written)
    instead_of("triton.backends.nvidia.driver:CudaUtils.__init__")(_make_driver)
