"""Which of the running lines are the user's, and which of those have run."""

import atexit
import functools
import os
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import NamedTuple

import torch

_HOOKS = (os.environ["MEMCAST_HOOKS"],)
_PLUMBING = (*_HOOKS, "<frozen", f"{Path(torch.__file__).parent}/")
_STANDARD = sysconfig.get_path("stdlib")

SEES_EVERY_LINE = sys.version_info >= (3, 12)  # Older ones show only the lines that allocate.
lines_run: dict[str, set[int]] = defaultdict(set)  # By each file of the user's that has been seen.


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return _describe(self.file, self.line)


@functools.cache
def _describe(file: str, line: int) -> str:
    """As `train.py:41`, or `transformers/trainer.py:41`."""
    _, packages, within = file.rpartition("-packages/")
    return f"{within if packages else Path(file).name}:{line}"


@functools.cache
def is_users(file: str) -> bool:
    is_generated = file.startswith("<") and file != "<string>"
    return not (is_generated or file.startswith((*_PLUMBING, _STANDARD)) or "-packages/" in file)


def frames() -> Iterator[FrameType]:
    """From the innermost on, without those of these hooks."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if not frame.f_code.co_filename.startswith(_HOOKS):
            yield frame
        frame = frame.f_back


def users_frames() -> Iterator[FrameType]:
    return (frame for frame in frames() if is_users(frame.f_code.co_filename))


def place_of(frame: FrameType) -> Place:
    return Place(frame.f_code.co_filename, frame.f_lineno)


def here() -> str:
    """The user's innermost line. A job that is all installed packages gets its innermost line outside PyTorch."""
    if not SEES_EVERY_LINE:
        for file, line in map(place_of, users_frames()):
            lines_run[file].add(line)
    outside = ""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        file = frame.f_code.co_filename
        if is_users(file):
            return _describe(file, frame.f_lineno)
        if not outside and not file.startswith(_PLUMBING):
            outside = _describe(file, frame.f_lineno)
        frame = frame.f_back
    return outside


def variables(frame: FrameType) -> dict[str, object]:
    found = frame.f_globals | dict(frame.f_locals)
    # Until Python 3.13 the frame keeps that copy, and with it every tensor.
    if sys.version_info < (3, 13) and frame.f_code.co_flags & 1:
        frame.f_locals.clear()
    return found


def watch_lines() -> None:
    """Each line reports once."""
    running = [frame.f_code for frame in users_frames()]
    for code in running:
        lines_run[code.co_filename] = set()
    if not SEES_EVERY_LINE:
        return
    monitoring, tool = sys.monitoring, 4

    def on_start(code: CodeType, _: int) -> object:
        if is_users(code.co_filename):
            monitoring.set_local_events(tool, code, monitoring.events.LINE)
        return monitoring.DISABLE

    def on_line(code: CodeType, line: int) -> object:
        lines_run[code.co_filename].add(line)
        return monitoring.DISABLE

    monitoring.use_tool_id(tool, "memcast")
    monitoring.register_callback(tool, monitoring.events.PY_START, on_start)
    monitoring.register_callback(tool, monitoring.events.LINE, on_line)
    monitoring.set_events(tool, monitoring.events.PY_START)
    atexit.register(monitoring.register_callback, tool, monitoring.events.PY_START, None)  # Before names are cleared.
    for code in running:
        on_start(code, 0)
