"""Exports a model without its weights. The model itself is left as it is."""

import copy
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils import _pytree as pytree

from memcast._blind_spots import watching_for_blind_spots
from memcast._executable import BadInputError
from memcast._lifetimes import noting_lifetimes


def _tensors_of(model: nn.Module) -> Iterator[tuple[Tensor, bool]]:
    """Each tensor, and whether it is a parameter or a buffer."""
    for module in model.modules():
        for name, value in vars(module).items():
            for leaf in pytree.tree_leaves(value):
                if isinstance(leaf, Tensor):
                    yield leaf, name in ("_parameters", "_buffers")


def _tensors_in(output: object, depth: int = 0) -> list[Tensor]:
    """Also those in objects that export cannot return, such as a cache of keys and values."""
    tensors = []
    for leaf in pytree.tree_leaves(output):
        if isinstance(leaf, Tensor):
            tensors.append(leaf)
        elif depth < 4 and hasattr(leaf, "__dict__") and not isinstance(leaf, type | nn.Module):
            tensors += _tensors_in(vars(leaf), depth + 1)
    return tensors


def _ties_of(model: nn.Module) -> dict[str, str]:
    """The first name of each parameter, by each later one. An archive without weights does not record them."""
    first = {id(parameter): name for name, parameter in model.named_parameters()}
    return {
        name: first[id(parameter)]
        for name, parameter in model.named_parameters(remove_duplicate=False)
        if name != first[id(parameter)]
    }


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

    # On the CPU and not on the meta device, which autocast refuses, and some models' own code uses autocast.
    def fake(tensor: Tensor, cast: bool = True) -> Tensor:
        kind = dtype if dtype and cast and tensor.is_floating_point() else tensor.dtype
        with mode:
            twin = torch.empty_strided(tensor.shape, tensor.stride(), dtype=kind, device="cpu")
            make = nn.Parameter if isinstance(tensor, nn.Parameter) else Tensor.requires_grad_
            return make(twin, tensor.requires_grad)

    uncompiled = getattr(model, "_orig_mod", model)
    try:
        twin = copy.deepcopy(
            uncompiled, {id(tensor): fake(tensor, is_weight) for tensor, is_weight in _tensors_of(uncompiled)}
        )
        if twin.training != training:  # Otherwise parts that were put in eval mode on purpose stay so.
            twin.train(training)
        fake_args, fake_kwargs = pytree.tree_map_only(Tensor, fake, (args, dict(kwargs)))
        with (
            watching_for_blind_spots(twin, training=training) as assumptions,
            noting_lifetimes() as lifetimes,
            torch.enable_grad(),
        ):
            twin.register_forward_hook(lambda module, inputs, output: _tensors_in(output))
            program = torch.export.export(twin, fake_args, fake_kwargs, strict=False)
        if uncompiled is not model:
            assumptions.append("torch.compile changes nothing, where it fuses operators and chooses what to save")
        program.example_inputs = None
        notes = {
            "schema_version": 1,
            "assumptions": assumptions,
            "ties": _ties_of(twin),
            "has_lifetimes": bool(lifetimes),
        }
        torch.export.save(program, path, extra_files={"memcast.json": json.dumps(notes)})
    except Exception as error:
        reason = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise BadInputError(
            f"memcast: error: torch.export cannot export the model: {reason}\n"
            "  Check that it runs on these inputs on the CPU, and has no branch on a tensor's values. "
            "Or save it with torch.jit, and run the `memcast` command on the file."
        ) from error
    leaves = pytree.tree_leaves((fake_args, fake_kwargs))
    return [f"{list(leaf.shape)}:{leaf.dtype}" for leaf in leaves if isinstance(leaf, Tensor)]
