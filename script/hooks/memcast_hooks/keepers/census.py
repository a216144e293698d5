"""Decides when to look for keepers, and logs them."""

import collections
import contextlib
import ctypes
import gc
import sys
from collections.abc import Iterator

import torch
from torch import nn

from memcast_hooks import models, places, recorder
from memcast_hooks.keepers import lines, references
from memcast_hooks.keepers.references import Keeper
from memcast_hooks.recorder import native

_LEAST = 4 << 20
_MOST_CLIMBS = 3
_ONLY_PASSED_ON = ("args", "kwargs")
_MOST_MODELS = 4
_next_look = _LEAST
_models_seen = 0
_on_collection = ctypes.PYFUNCTYPE(None, ctypes.py_object, ctypes.py_object)(("memcast_on_collection", native))


def begin() -> None:
    gc.callbacks.append(_on_collection)


def end() -> None:
    look_if_due()
    if _on_collection in gc.callbacks:
        gc.callbacks.remove(_on_collection)


def _loose_bytes(tensor: torch.Tensor) -> int:
    return native.memcast_loose_bytes(tensor._cdata)


def _roots() -> list[list[tuple[str, object]]]:
    """The user's variables come first, since their names tell most."""
    own = [variable for frame in places.users_frames() for variable in places.variables(frame).items()]
    own += [*vars(sys.modules["__main__"]).items(), ("sys.last_value", getattr(sys, "last_value", None))]
    own.append(("sys.exception()", sys.exception()))
    others = (frame for frame in places.frames() if frame.f_code.co_name != "<module>")
    return [own, [variable for frame in others for variable in places.locals_of(frame).items()]]


def _find_keepers() -> dict[Keeper, list[torch.Tensor]]:
    walk = references.Walk(torch.Tensor)
    kept: dict[Keeper, list[torch.Tensor]] = collections.defaultdict(list)
    sizes: dict[int, int] = {}

    def note(found: list[tuple[Keeper, torch.Tensor]]) -> None:
        for keeper, tensor in found:
            if size := _loose_bytes(tensor):
                kept[keeper].append(tensor)
                sizes[id(tensor)] = size

    for roots in _roots():
        note(walk.down_from(roots))
    # The rest is garbage, or a library's global, or is held from C++.
    for _ in range(_MOST_CLIMBS):
        if native.memcast_loose_bytes(None) - sum(sizes.values()) < _LEAST:
            break
        found = walk.up_from_largest(_loose_bytes)
        if found is None:
            break
        note(found)
    return kept


@contextlib.contextmanager
def _unnoticed() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()  # A collection would free what the job still has at this point.
    try:
        with torch._C.DisableTorchFunction():
            yield
    finally:
        if was_enabled:
            gc.enable()


def look() -> None:
    with _unnoticed():
        kept = _find_keepers()
        # The last entry counts, so a list wins over the variable that has its latest item.
        for keeper, tensors in sorted(kept.items(), key=lambda entry: len(entry[1])):
            if keeper.name in _ONLY_PASSED_ON:
                continue
            line = lines.adding_to(keeper.name)
            for tensor in tensors:
                recorder.write_about(tensor, "keeper", *keeper, *line)


def _name_keeper_of(model_id: int) -> None:
    """A reference to the model from here would look like its keeper."""
    walk = references.Walk(nn.Module)
    found = [entry for roots in _roots() for entry in walk.down_from(roots) if id(entry[1]) == model_id]
    for keeper, model in found or walk.up_from_largest(lambda each: id(each) == model_id) or []:
        if id(model) == model_id:
            for weight in nn.Module.parameters(model):
                recorder.write_about(weight, "keeper", *keeper, "", "")
            return


def look_at_earlier_models() -> None:
    """Each time that the job has made another one, as for each fold of a cross-validation."""
    global _models_seen
    earlier, _models_seen = _models_seen, len(models.roots)
    if 0 < earlier < _models_seen <= _MOST_MODELS:
        with _unnoticed():
            for model_id in [id(root()) for root in models.roots[:earlier] if root() is not None]:
                _name_keeper_of(model_id)


def look_if_due() -> None:
    """Each time that such tensors have grown by a quarter."""
    global _next_look
    if (loose := native.memcast_loose_bytes(None)) >= _next_look:
        _next_look = loose + loose // 4
        look()
