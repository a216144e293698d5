"""Puts a model on the phantom device, again for each run. Only a fork that is thrown away calls this.

Each tensor object stays the same one, so closures, hooks and optimizers that hold it follow it there.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

_LARGEST_KNOWN = 4096  # Bytes. Small tables of sizes and positions have their real values, as in a file.
_FORMATS = {4: torch.channels_last, 5: torch.channels_last_3d}


def empty_like(tensor: Tensor, shape: list[int], dtype: torch.dtype, channels_last: bool) -> Tensor:
    """With the tensor's own strides, or at another shape with its order of dimensions."""
    if channels_last and len(shape) in _FORMATS and dtype.is_floating_point:
        return torch.empty(shape, dtype=dtype, device="cuda", memory_format=_FORMATS[len(shape)])
    if list(tensor.shape) == shape:
        return torch.empty_strided(shape, tensor.stride(), dtype=dtype, device="cuda")
    return torch.empty_permuted(shape, tensor.dim_order(), dtype=dtype, device="cuda")


@dataclass
class _Tensor:
    held: Tensor  # The model's own object.
    original: Tensor  # What that was at first.
    requires_grad: bool
    is_weight: bool

    def upload(self, dtype: torch.dtype | None, channels_last: bool) -> None:
        original, held = self.original, self.held
        kind = dtype if dtype and self.is_weight and original.is_floating_point() else original.dtype
        if self.is_weight and channels_last and original.dim() in _FORMATS:
            twin = torch.empty(original.shape, dtype=kind, device="cuda", memory_format=_FORMATS[original.dim()])
        else:
            twin = torch.empty_like(original, dtype=kind, device="cuda")
        if original.is_cpu and original.nbytes <= _LARGEST_KNOWN and not isinstance(held, nn.Parameter):
            twin.copy_(original)
        hooks, later_hooks = held._backward_hooks, held._post_accumulate_grad_hooks
        torch._C._swap_tensor_impl(held, twin.requires_grad_(self.requires_grad))
        if hooks:
            held._backward_hooks = hooks
        if later_hooks:
            held._post_accumulate_grad_hooks = later_hooks


def _copied(value: Any) -> Any:
    """New containers, with the same leaves."""
    if type(value) in (list, set):
        return type(value)(map(_copied, value))
    if isinstance(value, dict) and type(value).__module__ in ("builtins", "collections"):
        twin = value.copy()
        twin.update({key: _copied(item) for key, item in value.items()})
        return twin
    return value


def plain_tensors(module: nn.Module) -> Iterator[tuple[str, Tensor]]:
    """Those in its attributes. A number stays on the CPU, where it does arithmetic on sizes."""
    for name, value in vars(module).items():
        for leaf in pytree.tree_leaves(value) if not name.startswith(("_parameters", "_buffers", "_modules")) else ():
            if isinstance(leaf, Tensor) and leaf.dim() > 0:
                yield name, leaf


def weights_in_order(module: nn.Module) -> Iterator[Tensor]:
    """As `.cuda()` moves them, since the order decides what is reserved."""
    for child in module.children():
        yield from weights_in_order(child)
    yield from (each for each in (*module._parameters.values(), *module._buffers.values()) if each is not None)


class Uploader:
    def __init__(self, model: nn.Module) -> None:
        self._attributes = [(module, _copied(vars(module))) for module in model.modules()]
        weights = {id(each): each for each in weights_in_order(model)}
        others = {id(each): each for module in model.modules() for _, each in plain_tensors(module)}
        self._tensors = [
            _Tensor(each, each.detach(), each.requires_grad and each.is_leaf, key in weights)
            for key, each in (weights | others).items()
        ]

    def upload(self, dtype: torch.dtype | None, channels_last: bool) -> None:
        for module, attributes in self._attributes:
            vars(module).clear()
            vars(module).update(_copied(attributes))
        for tensor in self._tensors:
            tensor.upload(dtype, channels_last)
