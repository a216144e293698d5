"""Gives every process group PyTorch's empty backend, and tells the recorder's collectives who is in each."""

import ctypes
import inspect
import os
from collections.abc import Callable, Iterator
from ctypes import CFUNCTYPE, c_bool, c_char_p, c_int, c_int64, c_uint8, c_void_p
from enum import IntEnum
from types import ModuleType
from typing import Any
from urllib.parse import parse_qsl, urlparse

import torch.distributed as dist
from torch._C._distributed_c10d import HashStore, Store
from torch.distributed import distributed_c10d as c10d

from memcast_hooks import places
from memcast_hooks.patching import after_import, around, changed
from memcast_hooks.ranks import messages, seats
from memcast_hooks.ranks.messages import Group, groups
from memcast_hooks.ranks.seats import seat
from memcast_hooks.recorder import Confidence, assume, fact, native


class _Use(IntEnum):
    """As in collectives.h."""

    ON_HOST = 0
    ON_CARD = 1
    ALL_TO_ALL = 2
    UNEVEN_ALL_TO_ALL = 3


_nccl_groups: set[bytes] = set()
_lines_with_lost_values: set[str] = set()


def _rendezvous(url: str, rank: int = -1, world_size: int = -1, **_: object) -> Iterator[tuple[Store, int, int]]:
    given = dict(parse_qsl(urlparse(url).query))
    try:
        rank = rank if rank >= 0 else int(given.get("rank") or os.environ["RANK"])
        world_size = world_size if world_size > 0 else int(given.get("world_size") or os.environ["WORLD_SIZE"])
    except KeyError as missing:
        raise ValueError(f"the variable {missing} is not set: start the script with torchrun") from None
    yield HashStore(), rank, world_size


def _on_use(name: bytes, use: int) -> None:
    if use == _Use.ON_HOST or not groups[name].has_nccl:
        return
    _nccl_groups.add(name)
    of_one = sum(len(groups[used].ranks) == 1 for used in _nccl_groups)
    fact("nccl_groups", len(_nccl_groups) - of_one)
    fact("nccl_groups_of_one", of_one)
    if use >= _Use.ALL_TO_ALL:
        fact("nccl_all_to_all", 1)
    if use == _Use.UNEVEN_ALL_TO_ALL:
        words = "each rank is taken to get as much from an all-to-all as it gives, and a real one may get more"
        assume(Confidence.APPROXIMATE, words, places.here())


def _on_lost_values(is_on_host: bool) -> None:
    if (line := places.here()) not in _lines_with_lost_values:
        _lines_with_lost_values.add(line)
        fact("made_up_at", line)
    if is_on_host:  # What the script reads from the GPU is watched, and what it reads from the CPU is not.
        assume(Confidence.APPROXIMATE, "a tensor on the CPU did not get the values of the other ranks", line)


class _Peers(ctypes.Structure):
    _fields_ = (
        ("on_use", CFUNCTYPE(None, c_char_p, c_uint8)),
        ("on_lost_values", CFUNCTYPE(None, c_bool)),
        ("meet", CFUNCTYPE(None, c_char_p)),
        ("involve", CFUNCTYPE(None, c_char_p, c_int)),
        ("post", CFUNCTYPE(None, c_char_p, c_int, c_int, c_void_p, c_int64)),
        ("fetch", CFUNCTYPE(c_bool, c_char_p, c_int, c_int, c_void_p, c_int64)),
        ("exchange", CFUNCTYPE(None, c_char_p, c_void_p, c_int64, c_void_p)),
    )


_CALLS: tuple[Callable[..., Any], ...] = (
    *(_on_use, _on_lost_values),
    *(messages.barrier, messages.involve, messages.post, messages.fetch, messages.exchange),
)
_peers = _Peers(*(field[1](call) for field, call in zip(_Peers._fields_, _CALLS, strict=True)))


def _make_group(original: Callable[..., tuple[Any, Any]], *args: Any, **kwargs: Any) -> tuple[Any, Any]:
    import torch.testing._internal.distributed.fake_pg  # noqa: F401

    call = inspect.signature(original).bind(*args, **kwargs)
    asked = call.arguments
    if seat.rank is None:
        seats.take(asked["group_rank"], asked["group_size"])
        native.memcast_stand_in_for_collectives(ctypes.byref(_peers))
    backend, name, is_eager = asked["backend"], asked["group_name"], asked.get("device_id") is not None
    config = c10d.BackendConfig(backend)
    backends = config.get_device_backend_map()
    asked.update(backend=dist.Backend("fake"), backend_options=None, device_id=None)
    with changed(dist.Backend.backend_capability, {"fake": [*backends]}):
        group, store = original(*call.args, **call.kwargs)
    if store is not None:
        c10d._world.pg_map[group], c10d._world.pg_backend_config[group] = (backend, store), str(config)
        ranks = asked["global_ranks_in_group"] or range(asked["group_size"])
        groups[name.encode()] = Group([*ranks], backends.get("cuda") == "nccl")
        if is_eager and not asked["global_ranks_in_group"]:
            _on_use(name.encode(), _Use.ON_CARD)
    return group, store


def _watch_stages(stages: ModuleType) -> None:
    @around(stages._PipelineStageBase, "__init__")
    def make(original: Callable[..., None], stage: Any, /, *args: Any, **kwargs: Any) -> None:
        original(stage, *args, **kwargs)
        ranks = dist.get_process_group_ranks(stage.group or dist.group.WORLD)
        if seat.rank == 0:
            seat.board.want(rank for rank in ranks if rank < seat.within_reach)
        if max(ranks) >= seat.within_reach:
            assume(Confidence.APPROXIMATE, "only torchrun lets memcast run the stages of other machines", "")


def finish() -> None:
    seats.finish(uses_nccl=bool(_nccl_groups))


def watch() -> None:
    c10d.rendezvous = _rendezvous  # type: ignore[attr-defined]
    c10d._store_based_barrier = lambda *_, **__: None
    around(c10d, "_new_process_group_helper")(_make_group)
    after_import("torch.distributed.pipelining.stage", _watch_stages)
    # The plans of all ranks would cover each tensor, and those of one rank many times over do not.
    after_import(
        "torch.distributed.checkpoint.default_planner",
        lambda planner: setattr(planner, "_validate_global_plan", lambda *_: True),
    )
    os.register_at_fork(after_in_child=lambda: setattr(seat, "rank", None))
