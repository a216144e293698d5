"""Decides when to look for keepers, and logs them."""

import collections
import ctypes
import gc
import sys

import torch

from memcast_hooks import places, recorder
from memcast_hooks.keepers import lines, references
from memcast_hooks.keepers.references import Keeper
from memcast_hooks.recorder import native

_LEAST = 4 << 20
_MOST_CLIMBS = 3
_ONLY_PASSED_ON = ("args", "kwargs")
_next_look = _LEAST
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
    walk = references.Walk()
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


def look() -> None:
    was_enabled = gc.isenabled()
    gc.disable()  # A collection would free what the job still has at this point.
    try:
        with torch._C.DisableTorchFunction():
            kept = _find_keepers()
        # The last entry counts, so a list wins over the variable that has its latest item.
        for keeper, tensors in sorted(kept.items(), key=lambda entry: len(entry[1])):
            if keeper.name in _ONLY_PASSED_ON:
                continue
            line = lines.adding_to(keeper.name)
            for tensor in tensors:
                recorder.write_about(tensor, "keeper", *keeper, *line)
    finally:
        if was_enabled:
            gc.enable()


def look_if_due() -> None:
    """Each time that such tensors have grown by a quarter."""
    global _next_look
    if (loose := native.memcast_loose_bytes(None)) >= _next_look:
        _next_look = loose + loose // 4
        look()
