"""Names the script's modules, and says which tensors are their weights and their optimizers' state."""

import itertools
import re
import weakref
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import torch
from torch import nn

from memcast_hooks import places
from memcast_hooks.recorder import write, write_about
from memcast_shared.enums import Category


class _Entry(NamedTuple):
    number: int
    tree: int


# By `id`, since a module may define equality. None of this keeps one alive.
_live: "weakref.WeakValueDictionary[int, nn.Module]" = weakref.WeakValueDictionary()
_entries: dict[int, _Entry] = {}
_owners: dict[int, tuple[int, str]] = {}
_weightless: dict[tuple[str, str], _Entry] = {}
_modules, _trees = itertools.count(), itertools.count()
roots: "list[weakref.ref[nn.Module]]" = []  # Those with weights, the oldest first.
have_moved = has_experts = False
_OF_EXPERTS = re.compile(r"[Ee]xpert|Mo[Ee]|MOE|(?<![a-z])moe")


def note(module: nn.Module) -> None:
    _live[id(module)] = module
    _entries.pop(id(module), None)


def note_replica(replica: nn.Module, module: nn.Module) -> None:
    number_of(module)
    _entries[id(replica)] = _entries[id(module)]


def number_of(module: nn.Module) -> int:
    global have_moved
    if id(module) not in _entries:
        parents, root = _parents(), module
        while id(root) in parents:
            root = parents.pop(id(root))
        _add_tree(root)
        _add_tree(module)  # If its parent hides it.
        have_moved = have_moved or has_weights(root)
    return _entries[id(module)].number


def known_number_of(module: object) -> int:
    return _entries[id(module)].number if id(module) in _entries else -1


def _parents() -> dict[int, nn.Module]:
    modules = reversed(list(_live.values()))
    return {id(child): parent for parent in modules for child in vars(parent).get("_modules", {}).values()}


def _weights(module: nn.Module) -> Iterator[torch.Tensor]:
    return itertools.chain(nn.Module.parameters(module), nn.Module.buffers(module))


def has_weights(module: nn.Module) -> bool:
    return next(_weights(module), None) is not None


def is_call_on_gpu(module: nn.Module, *arguments: object) -> bool:
    """A dataset's transforms are modules too."""
    return any(tensor.is_cuda for tensor in itertools.chain(tensors_in(arguments, 4), _weights(module)))


def _name_of(root: nn.Module) -> str:
    """The outermost variable that holds it, or else its class."""
    for frame in reversed(list(places.users_frames())):
        for name, value in places.variables(frame).items():
            if value is root and name != "self":
                return name
    return type(root).__name__


def _add_tree(root: nn.Module) -> None:
    if id(root) not in _entries:
        name, kind = _name_of(root), type(root).__name__
        # A loss that each step makes anew is one module.
        known = _weightless if not root._modules and not has_weights(root) else {}
        if (name, kind) not in known:
            write("tree", name)
            known[name, kind] = _add_module(root, next(_trees), "")
        _entries[id(root)] = known[name, kind]
        if has_weights(root):
            roots.append(weakref.ref(root))
    for path, module in nn.Module.named_modules(root):
        if id(module) not in _entries:
            _entries[id(module)] = _add_module(module, _entries[id(root)].tree, path)


def _add_module(module: nn.Module, tree: int, path: str) -> _Entry:
    global has_experts
    has_experts = has_experts or bool(_OF_EXPERTS.search(f"{path} {type(module).__name__}"))
    write("module", tree, path, type(module).__name__, has_weights(module))
    return _Entry(next(_modules), tree)


def _is_shard(tensor: torch.Tensor) -> bool:
    return any(not placement.is_replicate() for placement in getattr(tensor, "placements", ()))


def _scales_of(state: object) -> list[torch.Tensor]:
    """bitsandbytes keeps them beside a quantized weight."""
    return [*tensors_in(vars(state)), *_scales_of(getattr(state, "state2", None))] if state is not None else []


def label_weights() -> None:
    global have_moved
    for module in list(_live.values()):
        for category, kind in ((Category.PARAMETERS, "_parameters"), (Category.BUFFERS, "_buffers")):
            for name, tensor in vars(module).get(kind, {}).items():
                if tensor is not None and tensor.is_cuda:
                    _owners[id(tensor)] = number_of(module), name
                    write_about(
                        tensor, "role", Category.SHARDS if _is_shard(tensor) else category, *_owners[id(tensor)]
                    )
                    for scale in _scales_of(getattr(tensor, "quant_state", None)):
                        write_about(scale, "role", category, number_of(module), f"scales of {name}")
    have_moved = False


def label_state(optimizer: torch.optim.Optimizer) -> None:
    for group in optimizer.param_groups:
        for parameter in group["params"]:
            module, name = _owners.get(id(parameter), (-1, "a parameter"))
            write_about(
                parameter, "role", Category.SHARDS if _is_shard(parameter) else Category.PARAMETERS, module, name
            )
            for key, value in getattr(optimizer, "optim", optimizer).state.get(parameter, {}).items():  # As in ZeRO.
                for tensor in tensors_in(value):
                    write_about(tensor, "role", Category.OPTIMIZER, module, f"{key} of {name}")


def tensors_in(value: object, depth: int = 3) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif depth > 0 and isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item, depth - 1)
