"""Libraries that compile their kernels when they are first called, with tools that need a real card."""

import importlib.util
import os
import re
from collections.abc import Iterable
from types import FrameType
from typing import Any, NoReturn

import torch

from memcast_hooks.recorder import assume, write
from memcast_hooks.refusals import CANNOT_TELL, refuse
from memcast_shared.enums import Confidence
from memcast_shared.patching import instead_of

_HOPPER, _BLACKWELL = (9, 0), 10
_REPLACED = "{} cannot run without a card, so {} were run, which may take less memory"
_LIBRARIES = {
    "flashinfer": "FlashInfer",
    "deep_gemm": "DeepGEMM",
    "cutlass": "CUTLASS's Python kernels",
    "tilelang": "TileLang",
    "triton_kernels": "OpenAI's Triton kernels",
    "humming": "Humming",
}
# FlashInfer's Python makes all the tensors of these modules.
_ALLOCATE_NOTHING = ("sampling", "topk", "norm", "page", "rope", "batch_", "cascade", "quantization", "xqa")


class _Kernels:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *_, **__: [] if name == "plan" else None  # A plan is only handed back to the kernels.


def _load_from_flashinfer(module: Any, /, *_: object, **__: object) -> _Kernels:
    if not module.name.startswith(_ALLOCATE_NOTHING):
        words = f"FlashInfer's {module.name} cannot run without a card, and any memory that it takes itself is left out"
        assume(Confidence.APPROXIMATE, words, "")
    return _Kernels()


def _cannot_run(library: str, cause: str) -> NoReturn:
    remedy = "Choose other kernels, as with --attention-backend, --moe-backend or --kv-cache-dtype."
    refuse(CANNOT_TELL, f"vLLM uses {library} here, which cannot run without a card: {cause}", remedy)


def refuse_if_to_blame(frames: Iterable[tuple[FrameType, int]], cause: str) -> None:
    files = [frame.f_code.co_filename for frame, _ in frames]
    for folder, library in _LIBRARIES.items():
        if any(f"/{folder}/" in file for file in files):
            _cannot_run(library, cause.partition("\n")[0][:200])


def watch() -> None:
    # As with Triton, the caller makes every tensor of such a kernel.
    instead_of("cutlass.base_dsl.compiler:CompileCallable.__call__")(lambda *_, **__: lambda *_, **__: None)
    instead_of("flashinfer.jit.core:JitSpec.build_and_load")(_load_from_flashinfer)
    instead_of("flashinfer.jit.cubin_loader:download_file")(
        lambda *_, **__: _cannot_run("FlashInfer", "it downloads kernels")
    )


def leave_out_deep_gemm() -> bool:
    """Whether it was on. vLLM asks while it makes its configuration."""
    was_on = os.environ.get("VLLM_USE_DEEP_GEMM") != "0"
    os.environ["VLLM_USE_DEEP_GEMM"] = os.environ["VLLM_BLOCKSCALE_FP8_GEMM_FLASHINFER"] = "0"
    return was_on


def replace(config: Any, had_deep_gemm: bool) -> None:
    """From Hopper on, vLLM prefers these libraries to its own kernels."""
    from vllm.utils.flashinfer import has_flashinfer
    from vllm.v1.attention.backends.registry import AttentionBackendEnum

    if importlib.util.find_spec("flashinfer") and not has_flashinfer():
        words = "vLLM does not use FlashInfer here, as it finds no nvcc. A server that has one may choose other kernels"
        write("warning", words, "")
    if torch.cuda.get_device_capability() < _HOPPER:
        return
    model = config.model_config
    quantization = str(getattr(model.hf_config, "quantization_config", ""))
    if had_deep_gemm and re.search(r"'weight_block_size': \[|'strategy': 'block'", quantization):
        assume(Confidence.APPROXIMATE, _REPLACED.format("DeepGEMM", "vLLM's own FP8 kernels"), "")
    if torch.cuda.get_device_capability()[0] == _BLACKWELL and not (model.use_mla or config.attention_config.backend):
        config.attention_config.backend = AttentionBackendEnum.FLASH_ATTN
        assume(Confidence.APPROXIMATE, _REPLACED.format("FlashInfer's attention", "FlashAttention's kernels"), "")
    if model.is_moe and model.quantization in (None, "fp8") and config.kernel_config.moe_backend == "auto":
        config.kernel_config.moe_backend = "triton"
        assume(Confidence.APPROXIMATE, _REPLACED.format("FlashInfer's experts", "Triton's"), "")
