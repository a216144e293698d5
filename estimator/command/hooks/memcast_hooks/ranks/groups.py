"""Gives every process group PyTorch's empty backend, and tells the recorder's collectives who is in each."""

import ctypes
import inspect
import os
from collections import Counter
from collections.abc import Callable, Iterator
from ctypes import CFUNCTYPE, c_char_p, c_int, c_int8, c_int64, c_uint8, c_void_p
from enum import IntEnum
from types import ModuleType
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlparse

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import HashStore, Store
from torch.distributed import distributed_c10d as c10d

from memcast_hooks import places
from memcast_hooks.patching import after_import, around, changed
from memcast_hooks.ranks import cards
from memcast_hooks.ranks.peers import Board
from memcast_hooks.recorder import Confidence, assume, fact, native, write
from memcast_hooks.refusals import BAD_INPUT, refuse

LAUNCH = "MEMCAST_LAUNCH"  # Set by the launcher that starts only wanted ranks.
SPAWN = "MEMCAST_SPAWN"
_ONLY_RANK = os.environ.get("MEMCAST_RANK")


class _Use(IntEnum):
    """This and the next are as in collectives.h."""

    ON_HOST = 0
    ALL_TO_ALL = 2
    UNEVEN_ALL_TO_ALL = 3


class _Delivery(IntEnum):
    UNKNOWN_VALUES = -1
    NO_SENDER = 0
    DELIVERED = 1


class _Group(NamedTuple):
    ranks: list[int]
    has_nccl: bool

    @property
    def _stride(self) -> int | None:
        """Of a mesh's dimension. Its parallel groups are alike, so a rank of any stands for those at its place."""
        stride = self.ranks[1] - self.ranks[0] if len(self.ranks) > 1 else 1
        is_even = stride > 0 and all(rank // stride % len(self.ranks) == at for at, rank in enumerate(self.ranks))
        return stride if is_even else None

    @property
    def kind(self) -> str:
        return f"{len(self.ranks)} by {self._stride or self.ranks}"

    def running_at(self, place: int) -> list[int]:
        running, stride = _seat.board.wanted(), self._stride
        if self.ranks[place] in running:
            return [self.ranks[place]]
        return sorted(rank for rank in running if stride and rank // stride % len(self.ranks) == place)[:1]


class _Seat:
    board: Board
    rank: int | None = None
    world_size = 1
    within_reach = 1  # The ranks that some process has.
    is_training = False


_seat = _Seat()
_groups: dict[str, _Group] = {}
_nccl_groups: set[str] = set()
_counts: Counter[str] = Counter()


def first_wanted(within_reach: int) -> set[int]:
    """Rank 0 always runs, as the others may need its files and messages."""
    if _ONLY_RANK and int(_ONLY_RANK) >= within_reach:
        remedy = f"Give one from 0 to {within_reach - 1}. Only torchrun starts the ranks of other machines."
        refuse(BAD_INPUT, f"the command starts no rank {_ONLY_RANK}", remedy)
    return {0, int(_ONLY_RANK) if _ONLY_RANK else within_reach - 1}


def _numbered(topic: str) -> str:
    _counts[topic] += 1
    return f"{topic} {_counts[topic]}"


def _take_seat(rank: int, world_size: int) -> None:
    """A rank that is not wanted ends here."""
    is_of_one_machine = LAUNCH not in os.environ and cards.count() > 1
    _seat.within_reach = min(world_size, cards.count()) if is_of_one_machine else world_size
    _seat.board = board = Board(os.environ.get(LAUNCH) or os.environ.get(SPAWN, "job"))
    board.want(first_wanted(_seat.within_reach))
    if rank >= _seat.within_reach:  # The command stands for another machine.
        board.want([rank])
    board.wait(None, lambda: [] if rank in board.wanted() or board.get("training") else [0])
    if rank not in board.wanted():
        fact("passed_over", 1)
        native.memcast_finish()
        os._exit(0)
    board.note_process(rank, os.getpid())
    _seat.rank, _seat.world_size = rank, world_size


def _rendezvous(url: str, rank: int = -1, world_size: int = -1, **_: object) -> Iterator[tuple[Store, int, int]]:
    given = dict(parse_qsl(urlparse(url).query))
    try:
        rank = rank if rank >= 0 else int(given.get("rank") or os.environ["RANK"])
        world_size = world_size if world_size > 0 else int(given.get("world_size") or os.environ["WORLD_SIZE"])
    except KeyError as missing:
        raise ValueError(f"the variable {missing} is not set: start the script with torchrun") from None
    yield HashStore(), rank, world_size


def _meet(topic: str, is_member: Callable[[int], bool]) -> None:
    key, board = _numbered(topic), _seat.board
    board.put(f"{key} {_seat.rank}", "here")
    board.wait(
        _seat.rank, lambda: [rank for rank in board.wanted() if is_member(rank) and not board.get(f"{key} {rank}")]
    )


def _barrier(name: bytes) -> None:
    group = _groups[name.decode()]
    _meet(f"barrier {group.kind} from {group.ranks[0]}", group.ranks.__contains__)


def _post(name: bytes, sender: int, receiver: int, address: int | None, size: int) -> None:
    group = _groups[name.decode()]
    key = _numbered(f"{group.kind}: {size} bytes from {_seat.rank} to {receiver}")
    is_heard = receiver < 0 or group.running_at(receiver) or abs(receiver - sender) == 1  # A stage may start later.
    if is_heard and len(_seat.board.wanted()) > 1:
        _seat.board.put(key, ctypes.string_at(address, size) if address else b"")


def _fetch(name: bytes, sender: int, receiver: int, address: int, size: int) -> int:
    group = _groups[name.decode()]
    for rank in group.running_at(sender):
        key = _numbered(f"to fetch {group.kind}: {size} bytes from {rank} to {receiver}").removeprefix("to fetch ")
        _seat.board.wait(_seat.rank, lambda: [rank] if _seat.board.get(key) is None else [])  # noqa: B023
        if message := _seat.board.get(key):
            ctypes.memmove(address, message, size)
            return _Delivery.DELIVERED
        if message is not None:
            return _Delivery.UNKNOWN_VALUES
    if not _counts["unanswered"]:
        fact("made_up_at", places.here())
    _counts["unanswered"] = 1
    return _Delivery.NO_SENDER


def _on_use(name: bytes, use: int) -> None:
    if use == _Use.ON_HOST or not _groups[name.decode()].has_nccl:
        return
    _nccl_groups.add(name.decode())
    of_one = sum(len(_groups[used].ranks) == 1 for used in _nccl_groups)
    fact("nccl_groups", len(_nccl_groups) - of_one)
    fact("nccl_groups_of_one", of_one)
    if use >= _Use.ALL_TO_ALL:
        fact("nccl_all_to_all", 1)
    if use == _Use.UNEVEN_ALL_TO_ALL:
        words = "each rank is taken to get as much from an all-to-all as it gives, and a real one may get more"
        assume(Confidence.APPROXIMATE, words, places.here())


class _Peers(ctypes.Structure):
    _fields_ = (
        ("on_use", CFUNCTYPE(None, c_char_p, c_uint8)),
        ("meet", CFUNCTYPE(None, c_char_p)),
        ("post", CFUNCTYPE(None, c_char_p, c_int, c_int, c_void_p, c_int64)),
        ("fetch", CFUNCTYPE(c_int8, c_char_p, c_int, c_int, c_void_p, c_int64)),
    )


_CALLS: tuple[Callable[..., Any], ...] = (_on_use, _barrier, _post, _fetch)
_peers = _Peers(*(field[1](call) for field, call in zip(_Peers._fields_, _CALLS, strict=True)))


def _make_group(original: Callable[..., tuple[Any, Any]], *args: Any, **kwargs: Any) -> tuple[Any, Any]:
    import torch.testing._internal.distributed.fake_pg  # noqa: F401

    call = inspect.signature(original).bind(*args, **kwargs)
    asked = call.arguments
    if _seat.rank is None:
        _take_seat(asked["group_rank"], asked["group_size"])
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
        _groups[name] = _Group([*ranks], backends.get("cuda") == "nccl")
        if is_eager and not asked["global_ranks_in_group"]:
            _on_use(name.encode(), 1)
    return group, store


def _watch_stages(stages: ModuleType) -> None:
    @around(stages._PipelineStageBase, "__init__")
    def make(original: Callable[..., None], stage: Any, /, *args: Any, **kwargs: Any) -> None:
        original(stage, *args, **kwargs)
        ranks = dist.get_process_group_ranks(stage.group or dist.group.WORLD)
        if _seat.rank == 0:
            _seat.board.want(rank for rank in ranks if rank < _seat.within_reach)
        if max(ranks) >= _seat.within_reach:
            assume(Confidence.APPROXIMATE, "only torchrun lets memcast run the stages of other machines", "")


def note_step() -> None:
    """No rank goes on to save a checkpoint while another may still be looking for one."""
    if _seat.rank is not None and not _seat.is_training:
        _seat.is_training = True
        _meet("first step", lambda _: True)
        _seat.board.put("training", "yes")


def _state_shared_card(local_rank: int) -> None:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")
    used = [visible[card] for card in range(torch.cuda.device_count()) if torch.cuda.max_memory_reserved(card)]
    if local_rank == 0 or "0" not in used:
        return
    if _nccl_groups and len(used) == 1:
        write("warning", "several ranks choose cuda:0, which NCCL refuses. Each is taken to have its own card", "")
    else:
        assume(Confidence.APPROXIMATE, "other ranks use the card of rank 0 too, and their memory is not added", "")


def finish() -> None:
    rank, world_size = _seat.rank, _seat.world_size
    if rank is None and LAUNCH in os.environ:
        rank, world_size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    if rank is not None:
        fact("rank", rank)
        fact("world_size", world_size)
        _state_shared_card(int(os.environ.get("LOCAL_RANK", rank % cards.count())))
    if _seat.within_reach < _seat.world_size:
        write("warning", f"the command starts only ranks 0 to {_seat.within_reach - 1}, so no later one was run", "")


def leave() -> None:
    """Rank 0 may be the command itself, whose end would end the others."""
    if _seat.rank is not None:
        _seat.board.note_end(_seat.rank)
        if _seat.rank == 0:
            _seat.board.wait(None, _seat.board.wanted)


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
    os.register_at_fork(after_in_child=lambda: setattr(_seat, "rank", None))
