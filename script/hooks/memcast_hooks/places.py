"""Which of the running lines are the user's, and how a report names them."""

import ctypes
import functools
import itertools
import os
import sys
import sysconfig
import threading
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import NamedTuple

import torch

from memcast_shared.enums import Author

_HOOKS = (os.environ["MEMCAST_HOOKS"],)
_TORCH = f"{Path(torch.__file__).parent}/"
_PLUMBING = (*_HOOKS, "<frozen", _TORCH)
_STANDARD = sysconfig.get_path("stdlib")


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{name_of(self.file)}:{self.line}"


@functools.cache
def _within_package(file: str) -> Path:
    """From its outermost package on."""
    _, packages, within = file.rpartition("-packages/")
    top = Path(file)
    while (top.parent / "__init__.py").exists() and top.parent != top:
        top = top.parent
    return Path(within) if packages else Path(file).relative_to(top.parent)


@functools.cache
def name_of(file: str) -> str:
    """As `train.py`, or `transformers/trainer.py`."""
    return str(_within_package(file))


@functools.cache
def _is_installed(package: str) -> bool:
    """Wherever it lies. A project that is installed for editing is still the user's."""
    found = [entry.name for folder in filter(None, sys.path) for entry in Path(folder).glob(f"*{package}-[0-9]*")]
    return any(name.startswith(package) for name in found) and not any("editable" in name for name in found)


def is_plumbing(file: str) -> bool:
    """Of Python, PyTorch or these hooks."""
    is_generated = file.startswith("<") and file != "<string>"
    return is_generated or file.startswith(_PLUMBING) or (file.startswith(_STANDARD) and "-packages/" not in file)


@functools.cache
def is_users(file: str) -> bool:
    if is_plumbing(file) or "-packages/" in file:
        return False
    parts, started = _within_package(file).parts, getattr(sys.modules["__main__"], "__file__", None) or ""
    return len(parts) < 2 or parts[:1] == _within_package(started).parts[:1] or not _is_installed(parts[0])


def _is_generated(frame: FrameType) -> bool:
    """A library names the modules that it writes after itself, and puts them elsewhere."""
    package = sys.modules.get(str(frame.f_globals.get("__name__")).partition(".")[0])
    folders = [os.path.realpath(each) for each in vars(package).get("__path__", ())] if package else []
    file = frame.f_code.co_filename
    return bool(folders) and not os.path.realpath(Path(file).parent).startswith(tuple(folders))


_authors: dict[str, Author | None] = {}


def author_of(frame: FrameType) -> Author | None:
    """Nothing for code that no report names: Python's own, these hooks', and what is generated."""
    file = frame.f_code.co_filename
    if file not in _authors:
        if file.startswith(_TORCH):
            _authors[file] = Author.PY_TORCH
        elif is_plumbing(file) or ("-packages/" not in file and _is_generated(frame)):
            if file == "<string>":  # The next such code may be the user's, as with `python -c`.
                return None
            _authors[file] = None
        else:
            _authors[file] = Author.USER if is_users(file) else Author.LIBRARY
    return _authors[file]


class _Starter(threading.local):
    """For a thread that works for another, which waits: that one's frame."""

    frame: FrameType | None = None


starter = _Starter()


def all_frames(innermost: FrameType | None) -> Iterator[FrameType]:
    for start in (innermost, starter.frame):
        frame = start
        while frame:
            yield frame
            frame = frame.f_back


def frames() -> Iterator[FrameType]:
    """From the innermost on, without those of these hooks."""
    # A caller that held its own frame through the result would be a cycle, which keeps the job's tensors alive.
    start: FrameType | None = sys._getframe(1)
    while start and start.f_code.co_filename.startswith(_HOOKS):
        start = start.f_back
    return (frame for frame in all_frames(start) if not frame.f_code.co_filename.startswith(_HOOKS))


def users_frames() -> Iterator[FrameType]:
    return (frame for frame in frames() if author_of(frame) == Author.USER)


def place_of(frame: FrameType) -> Place:
    return Place(frame.f_code.co_filename, frame.f_lineno)


def here() -> str:
    """The user's innermost line. A job that is all installed packages gets its innermost line outside PyTorch."""
    of_libraries = (frame for frame in frames() if author_of(frame) == Author.LIBRARY)
    return next((str(place_of(frame)) for frame in itertools.chain(users_frames(), of_libraries)), "")


def variables(frame: FrameType) -> dict[str, object]:
    return frame.f_globals | locals_of(frame)


def locals_of(frame: FrameType) -> dict[str, object]:
    found = dict(frame.f_locals)
    # Until Python 3.13 the frame keeps that copy, and with it every tensor.
    if sys.version_info < (3, 13) and frame.f_code.co_flags & 1:
        copy = frame.f_locals
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)  # Or a trace would write the empty one back.
        copy.clear()
    return found
