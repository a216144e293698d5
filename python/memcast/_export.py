"""Exports a model without its weights. The model itself is left as it is."""

import copy
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils import _pytree as pytree

from memcast._executable import BadInputError


def _tensors_of(model: nn.Module) -> Iterator[tuple[Tensor, bool]]:
    """Each tensor, and whether it is a parameter or a buffer."""
    for module in model.modules():
        for name, value in vars(module).items():
            for leaf in pytree.tree_leaves(value):
                if isinstance(leaf, Tensor):
                    yield leaf, name in ("_parameters", "_buffers")


def export_without_weights(
    model: nn.Module,
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any],
    *,
    training: bool,
    dtype: torch.dtype | None,
    path: Path,
) -> list[str]:
    """Returns the input tensors, in order, as --input-shape takes them."""
    mode = FakeTensorMode(allow_non_fake_inputs=True)

    # On the CPU and not on the meta device, which autocast refuses, as some models' own code does.
    def fake(tensor: Tensor, cast: bool = True) -> Tensor:
        kind = dtype if dtype and cast and tensor.is_floating_point() else tensor.dtype
        with mode:
            twin = torch.empty_strided(tensor.shape, tensor.stride(), dtype=kind, device="cpu")
            return nn.Parameter(twin, tensor.requires_grad) if isinstance(tensor, nn.Parameter) else twin

    try:
        stand_ins = {id(tensor): fake(tensor, is_weight) for tensor, is_weight in _tensors_of(model)}
        twin = copy.deepcopy(model, stand_ins)
        if twin.training != training:  # Otherwise parts that were put in eval mode on purpose stay so.
            twin.train(training)
        fake_args, fake_kwargs = pytree.tree_map_only(Tensor, fake, (args, dict(kwargs)))
        with warnings.catch_warnings(), torch.enable_grad():
            warnings.simplefilter("ignore")
            program = torch.export.export(twin, fake_args, fake_kwargs, strict=False)
            program.example_inputs = None
            torch.export.save(program, path)
    except Exception as error:
        reason = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise BadInputError(
            f"memcast: error: torch.export cannot export the model: {reason}\n"
            "  Check that it runs on these inputs, and has no branch on a tensor's values. "
            "Or save it with torch.jit, and run the `memcast` command on the file."
        ) from error
    leaves = pytree.tree_leaves((fake_args, fake_kwargs))
    return [f"{list(leaf.shape)}:{leaf.dtype}" for leaf in leaves if isinstance(leaf, Tensor)]
