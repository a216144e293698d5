"""Starts the recording when CUDA starts, and ends it when the script does, or has shown enough."""

import atexit
import contextlib
import ctypes
import gc
import os
import re
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

import torch

from memcast_hooks import (
    big_files,
    forcing,
    kernel_packages,
    models,
    orders,
    phases,
    places,
    recorder,
    role,
    stacks,
    warming,
    watching,
)
from memcast_hooks.compiling import dynamo, kernels
from memcast_hooks.keepers import census
from memcast_hooks.loaders import epochs
from memcast_hooks.ranks import cards, differences, groups, launchers, measured, replicas, seats, sharding
from memcast_hooks.recorder import fact, native
from memcast_hooks.refusals import CANNOT_TELL, refuse
from memcast_hooks.serving import kernel_libraries
from memcast_hooks.serving import watching as serving
from memcast_hooks.unsure import made_up, ways
from memcast_shared.patching import around, guarded

_IS_MEASURING = os.environ["MEMCAST_MEASURES"] == "1"


def _lack(what: str) -> NoReturn:
    if role.is_server:
        kernel_libraries.refuse_if_to_blame(traceback.walk_stack(None), f"it calls {what}")
    cause = f"{places.here()}: the null GPU does not stand in for {what}".removeprefix(": ")
    refuse(CANNOT_TELL, cause, "`memcast measure` runs the script on a real card.")


def _lack_call(call: bytes) -> None:
    _lack(call.decode())


def _here() -> int:
    return recorder.text(places.here())


def _hear_of_value(use: int, ranking: int, value: float) -> int:
    if role.is_server:
        return made_up.NO_ANSWER
    watching.begin()
    return made_up.on_use(use, ranking, value)


# The recorder calls these, so they must live for good.
_on_lack = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(guarded(_lack_call))
_on_more_cards = ctypes.CFUNCTYPE(None, ctypes.c_int)(guarded(cards.ask_for))
_source_line = ctypes.CFUNCTYPE(ctypes.c_int64)(guarded(_here))
_stack = ctypes.CFUNCTYPE(ctypes.c_int64)(guarded(stacks.here))
_on_foreign_kernel = ctypes.CFUNCTYPE(None)(guarded(made_up.on_foreign_kernel))
_on_made_up = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint8, ctypes.c_int64, ctypes.c_double)(guarded(_hear_of_value))


def _require_kernels_for_card() -> None:
    """A binary kernel runs on later cards of its own generation, and one in PTX on all later cards."""
    major, minor = torch.cuda.get_device_capability()
    targets = re.findall(r"(sm|compute)_(\d+)", torch._C._cuda_getArchFlags() or "")
    built = [(kind, divmod(int(number), 10)) for kind, number in targets]
    if built and not any(first <= (major, minor) and (kind == "compute" or first[0] == major) for kind, first in built):
        cause = f"PyTorch {torch.__version__} has no kernels for a card of compute capability {major}.{minor}"
        refuse(CANNOT_TELL, cause, "Choose another card, or install a build of PyTorch for another version of CUDA.")


def _start() -> None:
    _require_kernels_for_card()
    native.memcast_choose_values(int([*orders.given("values"), "0"][0]))
    if not native.memcast_start(_IS_MEASURING, _source_line, _stack, _on_foreign_kernel):
        cause = "PyTorch is set to use another allocator than its own, which is the one that memcast knows"
        refuse(CANNOT_TELL, cause, "Take `backend` out of PYTORCH_CUDA_ALLOC_CONF.")
    phases.is_recording = True
    census.begin()
    kernel_packages.note_callers()
    fact("torch", torch.__version__)
    fact("visible", os.environ.get("CUDA_VISIBLE_DEVICES", ""))
    fact("started", time.monotonic_ns())
    native.memcast_flush()


def _describe_card() -> None:
    used = max(range(torch.cuda.device_count()), key=torch.cuda.max_memory_reserved)
    card: Any = torch.cuda.get_device_properties(used)
    free, total = torch.cuda.mem_get_info(used)
    driver = ctypes.c_int()
    getattr(ctypes.CDLL(None), "cudaDriverGetVersion", lambda _: 0)(ctypes.byref(driver))
    cudnn = torch.backends.cudnn.version()
    facts = {
        "card": card.name,
        "capability": card.major * 10 + card.minor,
        "multiprocessors": card.multi_processor_count,
        "threads": card.max_threads_per_multi_processor,
        "shared_memory": card.shared_memory_per_block_optin,
        "total": total,
        "context": max(total - free - torch.cuda.memory_reserved(used), 0),
        "driver": f"{driver.value // 1000}.{driver.value % 1000 // 10}",
        "cuda": torch.version.cuda,
        "cudnn": f"{cudnn // 10000}.{cudnn % 10000 // 100}.{cudnn % 100}" if cudnn else "none",
    }
    for name, value in facts.items():
        fact(name, value)


def _finish() -> None:
    watching.end()  # Even if CUDA never started. The watch must not outlive its modules.
    if not phases.is_recording:
        return
    phases.is_recording = False
    models.label_weights()
    census.end()
    made_up.state_all()
    kernel_packages.state()
    ways.request_other_ways()
    differences.request_ranks()
    (measured if _IS_MEASURING else groups).finish()
    if isinstance(getattr(sys, "last_value", None), torch.OutOfMemoryError):
        fact("ran_out", 1)
    if _IS_MEASURING:
        _describe_card()
    warming.list_imports()
    fact("ended", time.monotonic_ns())
    native.memcast_finish()


def _watch_ranks(is_on_null_gpu: bool) -> None:
    if _IS_MEASURING:
        measured.watch(is_on_null_gpu)
    else:
        groups.watch()
        launchers.watch()
    sharding.watch()
    replicas.watch(_IS_MEASURING)


def _note_crash(error: BaseException | None) -> None:
    if phases.is_recording and not isinstance(error, SystemExit):
        fact("crashed", f"{type(error).__name__}: {error}"[:500])


def _watch_threads() -> None:
    """A script that sets a hook of its own deals with their errors itself."""

    @around("threading:excepthook")
    def report(original: Callable[[threading.ExceptHookArgs], None], failure: threading.ExceptHookArgs) -> None:
        if failure.thread is None or not failure.thread.daemon:  # A logger's may fail for want of the network.
            _note_crash(failure.exc_value)
        original(failure)


@guarded
def _end() -> None:
    if hasattr(sys, "last_value"):
        _note_crash(sys.last_value)
        with contextlib.suppress(RuntimeError):  # The script's own error may have left CUDA unusable.
            _finish()
    else:
        forcing.settle()
        measured.complete_collectives()
        _finish()
        seats.leave()
        if os.environ["MEMCAST_OVERLAYS"] == "1":  # Python's last collections take most of a second, and keep nothing.
            gc.freeze()


def _watch_settings() -> None:
    @around("torch._C:_cuda_setMemoryFraction")
    def set_fraction(original: Callable[..., None], fraction: float, *args: Any) -> None:
        fact("fraction", round(fraction * 1e9))
        if os.environ["MEMCAST_IS_LIMITED"] == "1":  # Otherwise memcast applies it, and the whole curve is known.
            original(fraction, *args)

    @around("torch._ops:_Ops.load_library")
    def load_library(original: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
        original(*args, **kwargs)
        native.memcast_wrap_new_kernels()

    @around("os:_exit")
    def exit_now(original: Callable[[int], NoReturn], status: int) -> NoReturn:
        if status == 0:
            _end()
        else:
            native.memcast_note_exit(status)
        original(status)


def _watch_runtime() -> None:
    """Asked for by its name, NVIDIA's own runtime would answer in place of the one that is preloaded."""
    null_gpu = ctypes.CDLL("libcuda.so.1")

    @around("ctypes:CDLL.__getitem__")
    def find(original: Callable[..., object], library: ctypes.CDLL, name: str) -> object:
        return original(null_gpu if "libcudart" in str(library._name) and hasattr(null_gpu, name) else library, name)


def _leave_to_parent() -> None:
    if phases.is_recording:
        phases.is_recording = False
        watching.end()


def watch() -> None:
    is_on_null_gpu = native.memcast_load(_on_lack, _on_more_cards, _on_made_up)
    if is_on_null_gpu:
        big_files.watch()
        kernels.watch()
        _watch_runtime()
        serving.watch()
    watching.prepare()
    phases.watch()
    if orders.SHORTENS:
        epochs.watch()
    _watch_threads()
    _watch_settings()
    _watch_ranks(is_on_null_gpu)
    dynamo.watch()
    torch.cuda._lazy_call(guarded(_start))
    os.register_at_fork(after_in_child=_leave_to_parent)
    atexit.register(_end)
