"""The recorder's C interface. recorder/interface describes its functions, and entry.h the entries of its log."""

import ctypes
import functools
import os
from collections.abc import Sequence
from ctypes import c_bool, c_char_p, c_int64, c_size_t, c_void_p
from typing import NamedTuple

import torch

from memcast_shared.enums import Confidence

ctypes.CDLL("libc10_cuda.so", os.RTLD_GLOBAL | os.RTLD_NOLOAD)  # The recorder uses it, and is not linked to it.
native = ctypes.PyDLL(os.environ["MEMCAST_RECORDER"])
native.memcast_text.restype = native.memcast_leak_of_batches.restype = native.memcast_loose_bytes.restype = c_int64
native.memcast_loose_bytes.argtypes = [c_void_p]
native.memcast_leak_of_batches.argtypes = [c_void_p, c_size_t, c_bool]
native.memcast_write.argtypes = [c_char_p, c_void_p, c_size_t]
native.memcast_write_about.argtypes = [c_void_p, c_char_p, c_void_p, c_size_t]
native.memcast_write_about_later.argtypes = [c_int64, c_char_p, c_void_p, c_size_t]
native.memcast_forget_contents.argtypes = [c_void_p]
native.memcast_enter.argtypes = [c_int64, c_bool]
native.memcast_leave.argtypes = native.memcast_repeat_work.argtypes = [c_int64]
native.memcast_note_parameter.argtypes = [c_void_p, c_bool]
native.memcast_is_blank.argtypes = [c_void_p, c_size_t]
for name in ("load", "start", "enter", "begin", "leave", "end_replay", "is_blank"):
    getattr(native, f"memcast_{name}").restype = c_bool


class Counts(NamedTuple):
    live_bytes: int
    live_storages: int
    steps: int
    backward_passes: int
    allocated_in_all: int
    storages_made: int
    whole_reads: int  # Of a single integer from a tensor.
    empty_results: int
    work: int
    news: int
    quiet_work: int  # These three are counted from the latest news.
    quiet_steps: int
    quiet_pieces: int


def counts() -> Counts:
    numbers = (c_int64 * len(Counts._fields))()
    native.memcast_read_counts(numbers)
    return Counts(*numbers)


def leak_of_batches(before_each: Sequence[Counts], have_one_shape: bool) -> int:
    live = [number for each in before_each for number in (each.live_bytes, each.live_storages)]
    return native.memcast_leak_of_batches((c_int64 * len(live))(*live), len(before_each), have_one_shape)


@functools.cache
def text(words: str) -> int:
    return native.memcast_text(words.encode(errors="backslashreplace"))


def _packed(fields: tuple[int | str, ...]) -> tuple["ctypes.Array[c_int64]", int]:
    return (c_int64 * len(fields))(*[text(field) if isinstance(field, str) else field for field in fields]), len(fields)


def write(entry: str, *fields: int | str) -> None:
    native.memcast_write(entry.encode(), *_packed(fields))


def write_about(tensor: torch.Tensor, entry: str, *fields: int | str) -> None:
    """A DTensor or a quantized tensor is its parts."""
    if hasattr(tensor, "__tensor_flatten__"):
        for part in (getattr(tensor, name) for name in tensor.__tensor_flatten__()[0]):
            if isinstance(part, torch.Tensor):
                write_about(part, entry, *fields)
    else:
        native.memcast_write_about(tensor._cdata, entry.encode(), *_packed(fields))


def write_about_later(storages_made: int, entry: str, *fields: int | str) -> None:
    native.memcast_write_about_later(storages_made, entry.encode(), *_packed(fields))


def request(order: str, source: str = "") -> None:
    """Asks memcast for another run, with that order."""
    write("request", order, source)


def fact(name: str, value: object) -> None:
    write("fact", name, str(value))


@functools.cache
def assume(confidence: Confidence, words: str, source: str) -> None:
    write("assumption", confidence, words, source)
