"""Finds the lines that keep GPU memory from step to step: those that add to a variable which then holds some."""

import ast
import collections
import functools
import itertools
import linecache
from collections.abc import Iterator

import torch

from memcast_hooks import models, places, syntax
from memcast_hooks.places import Place
from memcast_hooks.recorder import write

_ADDING = {"append", "appendleft", "extend", "add", "insert", "setdefault"}
_named: set[Place] = set()


def _added_to(node: ast.AST) -> ast.expr | None:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in _ADDING:
        return node.func.value
    if isinstance(node, ast.AugAssign):
        return node.target
    if isinstance(node, ast.Assign):
        target = node.targets[0]
        if isinstance(target, ast.Subscript) or syntax.last_name(target) in syntax.names_in(node.value):
            return target
    return None


def _chain_of(holder: ast.expr) -> list[str]:
    """`self.history` for `self.history["loss"]`, name by name."""
    if isinstance(holder, ast.Subscript):
        return _chain_of(holder.value)
    return [*_chain_of(holder.value), holder.attr] if isinstance(holder, ast.Attribute) else [syntax.last_name(holder)]


@functools.cache
def _candidates(file: str) -> list[tuple[Place, list[str]]]:
    found = []
    for node in syntax.nodes_of(file):
        if holder := _added_to(node):
            place, chain = Place(file, holder.lineno), _chain_of(holder)
            loops = syntax.loops_around(place)
            fresh = [each for each in syntax.within(loops[-1:]) if isinstance(each, ast.Assign) and not _added_to(each)]
            is_made_anew = any(chain[-1] in syntax.names_in(*each.targets) for each in fresh)
            if not is_made_anew and (loops or len(chain) > 1 or isinstance(node, ast.Call)):
                found.append((place, chain))
    return found


def _keeps_memory(value: object) -> bool:
    if isinstance(value, torch.Tensor):
        return (
            value.is_cuda
            and (value.grad_fn is not None or value.dim() > 0)
            and not isinstance(value, torch.nn.Parameter)
        )
    items = list(value) if isinstance(value, collections.deque | set) else value
    held = (each for each in models.tensors_in(items) if each.is_cuda and not isinstance(each, torch.nn.Parameter))
    return len(list(itertools.islice(held, 2))) == 2


def _values_of(chain: list[str], scopes: list[dict[str, object]]) -> Iterator[object]:
    starts = [scope.get(chain[0]) for scope in scopes]
    if chain[0] == "self":  # Its method may have returned.
        starts += [value for scope in scopes for value in scope.values()]
    for value in starts:
        for name in chain[1:]:
            value = getattr(value, "__dict__", {}).get(name)
        yield value


def name_keepers() -> None:
    scopes = list(map(places.variables, places.users_frames()))
    for file in list(places.lines_run):
        for place, chain in _candidates(file):
            if place not in _named and any(map(_keeps_memory, _values_of(chain, scopes))):
                _named.add(place)
                write("keeper", str(place), linecache.getline(*place).strip())
