"""Notes on an exported graph how long Python kept each tensor, which the graph alone does not tell."""

import contextlib
import operator
import sys
import weakref
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch.fx.experimental import proxy_tensor

NEVER = sys.maxsize


@contextlib.contextmanager
def noting_lifetimes() -> Iterator[list[dict[str, Any]]]:
    """Gives the notes, one for each node that made tensors: its number, and the count at which each was dropped."""
    notes: list[dict[str, Any]] = []
    note_of: dict[torch.fx.Node, dict[str, Any]] = {}
    watches = []
    track = proxy_tensor.set_proxy_slot

    def track_and_watch(tensor: Any, tracer: Any, tracked: Any) -> None:
        track(tensor, tracer, tracked)
        if not isinstance(tensor, torch.Tensor) or tracked.proxy.node.op != "call_function":
            return
        node = tracked.proxy.node
        if node.target is operator.getitem:
            node = node.args[0]
        if node not in note_of:
            note_of[node] = {"number": len(notes), "dropped_at": []}
            node.meta["custom"] = {**node.meta.get("custom", {}), "memcast": note_of[node]}
            notes.append(note_of[node])
        dropped_at = note_of[node]["dropped_at"]
        place = len(dropped_at)
        dropped_at.append(NEVER)
        watches.append(weakref.ref(tensor, lambda _: operator.setitem(dropped_at, place, len(notes))))

    # Autograd must keep nothing meanwhile, or it would look as if Python did.
    saving_nothing = torch.autograd.graph.saved_tensors_hooks(lambda tensor: None, lambda nothing: nothing)
    with mock.patch.object(proxy_tensor, "set_proxy_slot", track_and_watch), saving_nothing:
        yield notes
