"""Makes Python's `torch.cuda` agree with the phantom device. Only a fork that is thrown away calls this."""

import contextlib
import sys
from types import SimpleNamespace
from typing import Any

import torch

from memcast_shared.patching import assign


def _nothing(*_: object, **__: object) -> None:
    return None


def _leave_meta_device() -> None:
    """The caller may still be in `with torch.device("meta")`, where attention would lose its fast path."""
    modes = [torch.overrides._pop_mode() for _ in range(torch._C._len_torch_function_stack())]
    for mode in reversed(modes):
        if getattr(mode, "device", None) != torch.device("meta"):
            torch.overrides._push_mode(mode)


def plug_in() -> None:
    _leave_meta_device()
    replacements: dict[str, Any] = {
        **dict.fromkeys(
            ["_lazy_init", "init", "synchronize", "empty_cache", "set_device", "manual_seed_all"], _nothing
        ),
        **dict.fromkeys(["_exchange_device", "_maybe_exchange_device", "current_device"], lambda *_: 0),
        "_initialized": False,  # So checkpoints ask for no generator's state.
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "is_current_stream_capturing": lambda: False,
        "is_bf16_supported": lambda *_, **__: True,
        "stream": lambda _: contextlib.nullcontext(),
    }
    for name, replacement in replacements.items():
        assign(f"torch.cuda:{name}", replacement)
    # The rules call LibTorch's Meta kernels, over which Python has put its own.
    torch._meta_registrations._meta_lib_dont_use_me_use_register_meta._destroy()
    # The rule for recurrent layers takes their weights as flat already.
    assign("torch.nn:RNNBase.flatten_parameters", _nothing)
    for name in ("nms", "roi_align", "roi_pool", "ps_roi_align", "ps_roi_pool", "deform_conv2d"):
        setattr(torch.ops.torchvision, name, getattr(torch.ops.memcast_torchvision, name))
    if "torch._dynamo" in sys.modules:
        torch.compiler.set_stance("force_eager")


def name_card(card: dict[str, Any]) -> None:
    """Models choose their kernels by these."""
    major, minor = divmod(card["capability"], 10)
    properties = SimpleNamespace(
        name=card["name"],
        major=major,
        minor=minor,
        total_memory=card["total"],
        multi_processor_count=card["multiprocessors"],
    )
    assign("torch.cuda:get_device_capability", lambda *_: (major, minor))
    assign("torch.cuda:get_device_name", lambda *_: card["name"])
    assign("torch.cuda:get_device_properties", lambda *_: properties)
