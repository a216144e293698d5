"""A module with its inputs, and the parts of a step that the user brings."""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.utils import _pytree as pytree

from memcast._executable import BadInputError


def _name_of(part: object) -> str:
    inner = getattr(part, "func", part)
    return "" if part is None else getattr(inner, "__name__", type(inner).__name__)


@dataclass
class ModuleJob:
    model: nn.Module
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    loss: Callable[[Any], Tensor] | None = None
    optimizer: Optimizer | Callable[[Iterable[nn.Parameter]], Optimizer] | None = None
    step: Callable[..., object] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.model, nn.Module) or isinstance(self.model, torch.jit.ScriptModule):
            raise BadInputError(
                f"memcast: error: the model is a {type(self.model).__name__}, and not a plain nn.Module\n"
                "  For TorchScript or an exported program, save it and run the `memcast` command on the file."
            )
        self._is_compiled = any(hasattr(each, "_orig_mod") or each._compiled_call_impl for each in self.model.modules())
        self.model = getattr(self.model, "_orig_mod", self.model)

    @property
    def name(self) -> str:
        return re.sub(r"\W", "_", type(self.model).__name__)

    def _leaves(self) -> list[tuple[str, Any]]:
        declared = [] if self.step else [*inspect.signature(self.model.forward).parameters.values()]
        names = [each.name for each in declared if each.kind <= each.POSITIONAL_OR_KEYWORD]
        named = {names[at] if at < len(names) else f"args_{at}": value for at, value in enumerate(self.args)}
        leaves, _ = pytree.tree_flatten_with_path(named | self.kwargs)
        return [(re.sub(r"\W+", "_", pytree.keystr(path)).strip("_"), leaf) for path, leaf in leaves]

    def tensors(self) -> list[tuple[str, Tensor]]:
        """One that is passed twice, as ids and labels are, is one input."""
        first: dict[int, tuple[str, Tensor]] = {}
        for name, leaf in self._leaves():
            if isinstance(leaf, Tensor):
                first.setdefault(id(leaf), (name, leaf))
        return list(first.values())

    @staticmethod
    def dtype_of(example: Tensor, cast: str | None) -> torch.dtype:
        return getattr(torch, cast) if cast and example.is_floating_point() else example.dtype

    def shape_words(self, has_open_batch: bool) -> list[str]:
        """The batch is the first size of the first tensor, and of each other that has the same."""
        tensors = self.tensors()
        batch = next((len(tensor) for _, tensor in tensors if tensor.dim() > 0), None)
        words = []
        for name, tensor in tensors:
            sizes = [
                "B" if has_open_batch and (axis, size) == (0, batch) else str(size)
                for axis, size in enumerate(tensor.shape)
            ]
            words.append(f"--input-shape={name}=[{','.join(sizes)}]:{tensor.dtype}")
        return words

    def describe(self) -> dict[str, object]:
        compiled = "torch.compile changes nothing, where it fuses operators and chooses what to save"
        return {
            "name": self.name,
            "arguments": {
                name: repr(leaf) for name, leaf in self._leaves() if isinstance(leaf, bool | int | float | str)
            },
            "loss": _name_of(self.loss or self.step),
            "optimizer": _name_of(self.optimizer or self.step),
            "has_step": self.step is not None,
            "assumptions": [compiled] if self._is_compiled else [],
        }
