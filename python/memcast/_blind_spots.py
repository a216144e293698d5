"""What torch.export drops without a word. Each that a model meets makes its estimate approximate."""

import contextlib
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import torch.utils.checkpoint
from torch import nn
from torch._subclasses.fake_tensor import FakeTensor

CHECKPOINTING = "activation checkpointing is left out, so every activation is kept unless `checkpoint` names it"


def _hooked(model: nn.Module) -> list[str]:
    return [
        f"the hooks of {name or 'the model'} keep no tensor, and take nothing in backward"
        for name, module in model.named_modules()
        if module._forward_hooks or module._backward_hooks or module._backward_pre_hooks
    ][:1]


def _patches(found: list[str], training: bool) -> list[contextlib.AbstractContextManager[Any]]:
    apply = torch.autograd.Function.__dict__["apply"]  # A class method, in Python or in C++ by the release.
    checkpoint = torch.utils.checkpoint._checkpoint_without_reentrant_generator
    start_autocast = torch.autocast.__init__

    def apply_function(function: type, /, *args: Any, **kwargs: Any) -> Any:
        if function is torch.utils.checkpoint.CheckpointFunction:  # Exporting it would cut the gradient.
            found.extend([CHECKPOINTING] if training else [])
            return args[0](*args[2:])
        if training and torch.is_grad_enabled():
            found.append(f"{function.__name__} saves nothing and has no backward, as export keeps only its forward")
        return apply.__get__(None, function)(*args, **kwargs)

    def start_checkpoint(*args: Any, **kwargs: Any) -> Any:
        found.extend([CHECKPOINTING] if training else [])
        return checkpoint(*args, **kwargs)

    def is_cuda(tensor: FakeTensor) -> bool:
        caller = sys._getframe(1)
        if not caller.f_globals.get("__name__", "").startswith("torch."):
            found.append(
                f"{Path(caller.f_code.co_filename).name}:{caller.f_lineno} runs the same where is_cuda is true"
            )
        return False

    # The tensors are on the CPU, and memcast takes any autocast in the graph for the GPU's.
    def autocast_on_cpu(
        self: torch.autocast, device_type: str, dtype: torch.dtype | None = None, *args: Any, **kwargs: Any
    ) -> None:
        if device_type == "cuda":
            device_type, dtype = "cpu", dtype or torch.float16
        start_autocast(self, device_type, dtype, *args, **kwargs)

    return [
        mock.patch.object(torch.autograd.Function, "apply", classmethod(apply_function)),
        mock.patch.object(torch.utils.checkpoint, "_checkpoint_without_reentrant_generator", start_checkpoint),
        mock.patch.object(FakeTensor, "is_cuda", property(is_cuda)),
        mock.patch.object(torch.autocast, "__init__", autocast_on_cpu),
    ]


@contextlib.contextmanager
def watching_for_blind_spots(model: nn.Module, *, training: bool) -> Iterator[list[str]]:
    """Gives a list that holds, once the block has ended, what an estimate of the export has to assume."""
    found = _hooked(model)
    with contextlib.ExitStack() as patches, warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        for patch in _patches(found, training):
            patches.enter_context(patch)
        yield found
    if any("assigned during export" in str(warning.message) for warning in warned):
        found.append("the tensors that forward assigns to attributes are not kept")
    found[:] = dict.fromkeys(found)
