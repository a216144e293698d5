"""Starts vLLM's engine as soon as its configuration is known, says how it sized its cache, and ends the job.

The real engine and its workers are processes of their own. The server's own process takes nothing from the card.
"""

import os
import re
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import torch

from memcast_hooks import models, places, role
from memcast_hooks.kernel_packages import words_in
from memcast_hooks.recorder import assume, fact, write_about
from memcast_hooks.refusals import CANNOT_TELL, refuse
from memcast_hooks.serving import allowances, kernel_libraries, one_rank
from memcast_shared.enums import Category, Confidence
from memcast_shared.patching import for_the_job

# These read the same tensors as one another. Other formats make a model of their own, and need their files.
_PLAIN_FORMATS = ("auto", "hf", "safetensors", "fastsafetensors", "instanttensor", "pt", "npcache", "runai_streamer")
_REFUSALS = {
    "not enough GPU memory|No available memory": "The weights and the activations leave no memory for the cache",
    "Free memory on device": "Less of the card is free than --gpu-memory-utilization asks for",
    "Mamba cache blocks": "The cache would not hold the states of --max-num-seqs requests",
    "available KV cache memory": "The cache would not hold one request",
    "out of memory": "It runs out of memory once it has made its cache, so lower --gpu-memory-utilization",
}
_USES_GPU = re.compile(r"\b(torch|cuda|device|device_map|pipeline|\w*Trainer|AutoModel\w*|SentenceTransformer)\b")
_FIT_LENGTH_TO_MEMORY = -1


def _state(name: str, value: object) -> None:
    fact(f"serving {name}", value)


def _measure_parts(runner: Any) -> None:
    """vLLM's own sums of them differ from release to release."""
    profile, capture = runner.profile_run, runner.capture_model

    def profile_run(*args: Any, **kwargs: Any) -> None:
        _state("weights", int(runner.model_memory_usage))
        before = torch.cuda.memory_allocated()
        for_the_job(lambda: profile(*args, **kwargs))
        _state("activations", max(torch.cuda.max_memory_allocated() - before, 0))

    def capture_model(*args: Any, **kwargs: Any) -> int:
        taken: int = for_the_job(lambda: capture(*args, **kwargs))
        _state("graphs", taken)
        return taken

    runner.profile_run, runner.capture_model = profile_run, capture_model


def _bytes_of_cache(runner: Any) -> int:
    if extensible := getattr(runner, "extensible_kv_cache", None):  # It maps memory itself, past PyTorch's allocator.
        return int(extensible.physical_bytes)
    tensors = [*models.tensors_in(runner.kv_caches, 2)]
    for tensor in tensors:
        write_about(tensor, "role", Category.KV_CACHE, -1, "cache")
    return sum({tensor.untyped_storage().data_ptr(): tensor.untyped_storage().nbytes() for tensor in tensors}.values())


def _end() -> NoReturn:
    _state("outside", allowances.outside_pytorch())
    os._exit(0)  # That ends the recording too.


def _run(config: Any) -> NoReturn:
    from vllm.v1.core.kv_cache_utils import get_max_concurrency_for_kv_cache_config
    from vllm.v1.engine.core import EngineCore

    model, asked = config.model_config, config.model_config.max_model_len
    may_shorten = model.original_max_model_len == _FIT_LENGTH_TO_MEMORY
    model.original_max_model_len = _FIT_LENGTH_TO_MEMORY  # Where it would refuse, it then finds the longest length.

    class Engine(EngineCore):  # type: ignore[misc]
        def _initialize_kv_caches(self, *args: Any, **kwargs: Any) -> NoReturn:
            runner = self.model_executor.driver_worker.worker.model_runner
            _measure_parts(runner)
            size = super()._initialize_kv_caches
            cache = for_the_job(lambda: size(*args, **kwargs))
            _state("cache", _bytes_of_cache(runner))
            if model.max_model_len < asked and not may_shorten:
                _state("longest_length", model.max_model_len)
                _state("refusal", f"Its cache would not hold one request of {asked} tokens")
            elif cache.kv_cache_groups:
                concurrency = get_max_concurrency_for_kv_cache_config(config, cache)
                _state("length", model.max_model_len)
                _state("kv_tokens", int(concurrency * model.max_model_len))
            _end()

    try:
        for_the_job(lambda: Engine(config, one_rank.executor(), False))
    except Exception as error:
        refusal = next((words for pattern, words in _REFUSALS.items() if re.search(pattern, str(error))), None)
        if not refusal:
            kernel_libraries.refuse_if_to_blame(traceback.walk_tb(error.__traceback__), str(error))
            raise
        _state("refusal", refusal)
    _end()


def _require_one_stage(parallel: Any) -> None:
    for kind in ("pipeline", "data"):
        if getattr(parallel, f"{kind}_parallel_size") > 1:
            remedy = {"pipeline": "Try tensor parallelism over as many cards.", "data": "Estimate one replica."}[kind]
            refuse(CANNOT_TELL, f"memcast does not run vLLM with {kind} parallelism", remedy)


def _state_rest_of_script() -> None:
    """What follows cannot run, as the engine does not. Only the script's names show whether it may use the GPU."""
    if "vllm" in Path(sys.argv[0]).parts:
        return
    names = " ".join(name for frame in places.users_frames() for name in words_in(frame.f_code))
    if (torch.cuda.is_initialized() and torch.cuda.max_memory_allocated() > 0) or _USES_GPU.search(names):
        words = "the script may use the GPU beside vLLM, and was run only until vLLM had started"
        assume(Confidence.APPROXIMATE, words, places.here())
    else:
        assume(
            Confidence.EXACT,
            "the script was stopped here, and is taken to use the GPU only through vLLM",
            places.here(),
        )


def start(make_config: Callable[..., Any], options: Any, /, *args: Any, **kwargs: Any) -> NoReturn:
    import vllm

    _require_one_stage(options)
    _state_rest_of_script()
    role.become_server()
    os.environ["VLLM_CACHE_ROOT"] = str(Path(os.environ["MEMCAST_LOGS"], "vllm"))  # Cold, as at a first start.
    os.environ["VLLM_NO_USAGE_STATS"] = "1"
    if options.load_format in _PLAIN_FORMATS:
        options.load_format = "dummy"
    one_rank.prepare(options)
    had_deep_gemm = kernel_libraries.leave_out_deep_gemm()
    config = make_config(options, *args, **kwargs)
    one_rank.adjust(config)
    allowances.begin(config.parallel_config.world_size, vllm.__version__)
    torch.cuda.init()
    kernel_libraries.replace(config, had_deep_gemm)
    _state("engine", f"vLLM {vllm.__version__}")
    _state("cards", config.parallel_config.world_size)
    _state("length", config.model_config.max_model_len)
    _state("length_of_model", config.model_config.get_and_verify_max_len(None))
    _state("most_sequences", config.scheduler_config.max_num_seqs)
    _run(config)
