"""What the ranks that are being run know of each other. They share a file, and no socket."""

import contextlib
import functools
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from torch._C._distributed_c10d import FileStore, PrefixStore, Store

_PATIENCE_FOR_ABSENT = 15.0  # In seconds. Nothing may have started a rank that has not come by then.
_PATIENCE_IN_DEADLOCK = 1.0  # Ranks that skip different batches may wait for different things.
_ENDED = "ended"


@functools.cache
def _store_of(_: int) -> Store:
    return FileStore(str(Path(os.environ["MEMCAST_LOGS"], "peers")), -1)


def _is_starting(rank: int) -> bool:
    """Lightning's ranks are children of rank 0, and first repeat all that the script did before."""
    for children in Path("/proc/self/task").glob("*/children"):
        with contextlib.suppress(OSError):
            variables = (Path("/proc", child, "environ").read_bytes() for child in children.read_text().split())
            if any(b"LOCAL_RANK=%d" % rank in each.split(b"\0") for each in variables):
                return True
    return False


def _is_alive(process: str) -> bool:
    """Its command line would not tell: that is also empty for a moment while it starts a program."""
    try:
        return Path("/proc", process, "stat").read_bytes().rpartition(b")")[2].split()[0] != b"Z"
    except (OSError, IndexError):
        return False


class Board:
    """One launch's part of the file."""

    def __init__(self, launch: str) -> None:
        self._store = PrefixStore(launch, _store_of(os.getpid()))

    def put(self, key: str, value: bytes | str) -> None:
        self._store.set(key, value)  # type: ignore[arg-type]

    def get(self, key: str) -> bytes | None:
        return self._store.get(key) if self._store.check([key]) else None

    def want(self, ranks: Iterable[int]) -> None:
        self._store.append("wanted", "".join(f"{rank} " for rank in ranks))  # type: ignore[attr-defined]

    def wanted(self) -> set[int]:
        return {*map(int, (self.get("wanted") or b"").split())}

    def note_process(self, rank: int, process: int, is_waiting: bool = False) -> None:
        self.put(f"state {rank}", f"{process} {is_waiting:d}")

    def note_end(self, rank: int) -> None:
        self.put(f"state {rank}", _ENDED)

    def has_ended(self, rank: int) -> bool:
        return self._state(rank) == _ENDED

    def wait_for_start(self) -> list[int]:
        """The wanted ranks that have never come."""
        self.wait(None, lambda: [rank for rank in self.wanted() if self._state(rank) == "absent"])
        return [rank for rank in sorted(self.wanted()) if self.get(f"missed {rank}")]

    def _state(self, rank: int) -> str:
        process, _, is_waiting = (self.get(f"state {rank}") or b"").decode().partition(" ")
        if not process:
            return "absent"
        return ("waiting" if is_waiting == "1" else "running") if process != _ENDED and _is_alive(process) else _ENDED

    def wait(self, own: int | None, is_owed: Callable[[], Iterable[int]]) -> None:
        """Until no rank that still owes something can deliver. `own` is None for a rank that none waits for."""
        started = moved = time.monotonic()
        has_waited = False
        while owing := {rank: state for rank in is_owed() if (state := self._state(rank)) != _ENDED}:
            now = time.monotonic()
            if own is not None and not has_waited:
                self.note_process(own, os.getpid(), is_waiting=True)
            has_waited = True
            for rank, state in owing.items():
                if state == "absent" and now - started > _PATIENCE_FOR_ABSENT and not _is_starting(rank):
                    self.put(f"missed {rank}", "yes")
                    self.note_end(rank)
            if own is None or any(self._state(rank) in ("running", "absent") for rank in self.wanted() - {own}):
                moved = now
            if now - moved > _PATIENCE_IN_DEADLOCK:
                break
            time.sleep(min(0.002 + (now - started) / 10, 0.1))
        if own is not None and has_waited:
            self.note_process(own, os.getpid())
