"""Logs the calls in which each operator runs, as a tree of frames."""

import itertools
import sys
import threading

from memcast_hooks import places
from memcast_hooks.recorder import write
from memcast_shared.enums import Author

_NONE = -1
_numbers: dict[tuple[int, str, int], int] = {}
_next_number, _lock = itertools.count(), threading.RLock()
_of_callers: dict[int, int | None] = {}  # By the `id` of a running frame.


def remember_callers(frame: int) -> None:
    """For a module's call, in which every operator asks for its stack. The callers stand still until it ends."""
    _of_callers[frame] = None


def forget_callers(frame: int) -> None:
    del _of_callers[frame]


def _log(key: tuple[int, str, int], function: str, author: Author) -> int:
    caller, file, line = key
    with _lock:  # The log numbers frames by their order.
        write("frame", caller, places.name_of(file), line, function, author)
        return next(_next_number)


def here() -> int:
    """The innermost frame's number in the log."""
    unknown, stack = [], _NONE
    for frame in places.all_frames(sys._getframe(1)):
        if (known := _of_callers.get(id(frame))) is not None:
            stack = known
            break
        unknown.append(frame)
    for frame in reversed(unknown):
        if id(frame) in _of_callers:
            _of_callers[id(frame)] = stack
        elif (author := places.author_of(frame)) is not None:
            key = stack, frame.f_code.co_filename, frame.f_lineno or 0
            if key not in _numbers:
                _numbers[key] = _log(key, frame.f_code.co_name, author)
            stack = _numbers[key]
    return stack
