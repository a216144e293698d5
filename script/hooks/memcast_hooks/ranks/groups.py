"""Gives every process group PyTorch's empty backend, and tells the recorder's collectives who is in each."""

import ctypes
import inspect
import os
from collections.abc import Callable, Iterator
from ctypes import CFUNCTYPE, c_bool, c_char_p, c_int, c_int64, c_uint8, c_void_p
from typing import Any
from urllib.parse import parse_qsl, urlparse

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import HashStore, Store
from torch.distributed import distributed_c10d as c10d

from memcast_hooks import places, watching
from memcast_hooks.changing import changed
from memcast_hooks.ranks import communicators, messages, seats
from memcast_hooks.ranks.messages import Group, Nccl, groups
from memcast_hooks.ranks.seats import seat
from memcast_hooks.recorder import assume, fact, native
from memcast_shared.enums import Confidence, GroupUse
from memcast_shared.patch_table import version_in
from memcast_shared.patching import around, for_the_job, guarded, instead_of

_lines_with_lost_values: set[str] = set()


def _rendezvous(url: str, rank: int = -1, world_size: int = -1, **_: object) -> Iterator[tuple[Store, int, int]]:
    given = dict(parse_qsl(urlparse(url).query))
    try:
        rank = rank if rank >= 0 else int(given.get("rank") or os.environ["RANK"])
        world_size = world_size if world_size > 0 else int(given.get("world_size") or os.environ["WORLD_SIZE"])
    except KeyError as missing:
        raise ValueError(f"the variable {missing} is not set: start the script with torchrun") from None
    yield HashStore(), rank, world_size


def _on_use(name: bytes, use: int, place: int) -> None:
    if use == GroupUse.ON_HOST:
        return
    torch.cuda.init()  # That starts the recording. A barrier reaches the card without it.
    if not groups[name].nccl:
        return
    communicators.note_use(name, GroupUse(use), place)
    is_swap = any(frame.f_code.co_name == "permute_tensor" for frame in places.frames())  # Whole tensors change places.
    if use == GroupUse.UNEVEN_ALL_TO_ALL and not is_swap:
        words = "each rank is taken to get as much from an all-to-all as it gives, and a real one may get more"
        assume(Confidence.APPROXIMATE, words, places.here())


def _is_nccl2(name: bytes) -> bool:
    return groups[name].nccl in (Nccl.SECOND, Nccl.SECOND_WITH_PAIRS)


def _on_lost_values(is_on_host: bool) -> None:
    if (line := places.here()) not in _lines_with_lost_values:
        _lines_with_lost_values.add(line)
        fact("made_up_at", line)
    if is_on_host:  # What the script reads from the GPU is watched, and what it reads from the CPU is not.
        assume(Confidence.APPROXIMATE, "a tensor on the CPU did not get the values of the other ranks", line)


class _Peers(ctypes.Structure):
    _fields_ = (
        ("on_use", CFUNCTYPE(None, c_char_p, c_uint8, c_int)),
        ("is_nccl2", CFUNCTYPE(c_bool, c_char_p)),
        ("on_lost_values", CFUNCTYPE(None, c_bool)),
        ("meet", CFUNCTYPE(None, c_char_p)),
        ("involve", CFUNCTYPE(None, c_char_p, c_int)),
        ("post", CFUNCTYPE(None, c_char_p, c_int, c_int, c_void_p, c_int64)),
        ("fetch", CFUNCTYPE(c_bool, c_char_p, c_int, c_int, c_void_p, c_int64)),
        ("exchange", CFUNCTYPE(None, c_char_p, c_void_p, c_int64, c_void_p)),
        ("rank_in_job", CFUNCTYPE(c_int, c_char_p, c_int)),
        ("ranks_per_machine", CFUNCTYPE(c_int)),
    )


_CALLS: tuple[Callable[..., Any], ...] = (
    *(_on_use, _is_nccl2, _on_lost_values),
    *(messages.barrier, messages.involve, messages.post, messages.fetch, messages.exchange),
    *(lambda name, place: groups[name].ranks[place], seats.ranks_per_real_machine),
)
_peers = _Peers(*(field[1](guarded(call)) for field, call in zip(_Peers._fields_, _CALLS, strict=True)))


def _nccl_named(backend: str) -> Nccl | None:
    """Which one "nccl" stands for depends on the release and on a variable, so PyTorch is asked."""
    if not backend.startswith("nccl"):
        return None
    if backend == "nccl-lazy":
        return Nccl.SECOND_WITH_PAIRS
    if version_in(torch.__version__) < (2, 15) and not hasattr(c10d, "ProcessGroupNCCL2"):
        return Nccl.FIRST
    backends: Any = dist.Backend
    backends._ensure_backend_registered(backend)
    is_first = backends._plugins[backend.upper()].creator_fn is vars(c10d)["_create_nccl_process_group"]
    return Nccl.FIRST if is_first else Nccl.SECOND


def _make_group(original: Callable[..., tuple[Any, Any]], *args: Any, **kwargs: Any) -> tuple[Any, Any]:
    import torch.testing._internal.distributed.fake_pg  # noqa: F401

    call = inspect.signature(original).bind(*args, **kwargs)
    asked = call.arguments
    if seat.rank is None:
        seats.take(asked["group_rank"], asked["group_size"])
        watching.begin()
        native.memcast_stand_in_for_collectives(ctypes.byref(_peers))
    backend, name, has_device_id = asked["backend"], asked["group_name"].encode(), asked.get("device_id") is not None
    is_lazy = getattr(asked.get("backend_options"), "lazy_init", False)
    config = for_the_job(lambda: c10d.BackendConfig(backend))
    backends = config.get_device_backend_map()
    asked.update(backend=dist.Backend("fake"), backend_options=None, device_id=None)
    with changed(dist.Backend.backend_capability, {"fake": [*backends]}):
        group, store = original(*call.args, **call.kwargs)
    if store is not None:
        c10d._world.pg_map[group], c10d._world.pg_backend_config[group] = (backend, store), str(config)
        ranks = asked["global_ranks_in_group"] or range(asked["group_size"])
        groups[name] = Group([*ranks], _nccl_named(backends.get("cuda", "")))
        communicators.note_group(name, not asked["global_ranks_in_group"], has_device_id, is_lazy)
    return group, store


def _make_stage(original: Callable[..., None], stage: Any, /, *args: Any, **kwargs: Any) -> None:
    original(stage, *args, **kwargs)
    ranks = dist.get_process_group_ranks(stage.group or dist.group.WORLD)
    if seat.rank == 0:
        seat.board.want(rank for rank in ranks if rank < seat.within_reach)
    if max(ranks) >= seat.within_reach:
        assume(Confidence.APPROXIMATE, "only torchrun lets memcast run the stages of other machines", "")


def _pass_plans(validate: Callable[..., object], _: object, metadata: Any) -> object:
    """The plans of all ranks would cover each tensor, and those of one rank many times over do not."""
    return validate([], type(metadata)({}))  # Releases differ in how they say that all is well.


def finish() -> None:
    communicators.state_all()
    seats.finish(uses_nccl=communicators.is_any_used())


def watch() -> None:
    module = "torch.distributed.distributed_c10d"
    instead_of(f"{module}:rendezvous")(_rendezvous)
    instead_of(f"{module}:_store_based_barrier")(lambda *_, **__: None)
    around(f"{module}:_new_process_group_helper")(_make_group)
    around("torch.distributed.pipelining.stage:_PipelineStageBase.__init__")(_make_stage)
    around("torch.distributed.checkpoint.default_planner:_validate_global_plan")(_pass_plans)
    os.register_at_fork(after_in_child=lambda: setattr(seat, "rank", None))
