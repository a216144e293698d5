"""Marks what the script is doing: module calls, backward passes, optimizer steps and saving."""

import contextlib
import sys
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn
from torch.compiler import is_dynamo_compiling
from torch.optim import Optimizer

from memcast_hooks import forcing, models, recorder, role, stacks, stopping, watching
from memcast_hooks.keepers import census
from memcast_hooks.late import clock, leaps
from memcast_hooks.ranks import seats
from memcast_hooks.recorder import native
from memcast_shared.enums import Category, Phase
from memcast_shared.patching import around, wrapped

is_recording = False
is_compiling = False
_state_sizes: "weakref.WeakKeyDictionary[Optimizer, int]" = weakref.WeakKeyDictionary()
_live_bytes = 0


def _end_piece(is_backward_pass: bool) -> None:
    if not clock.open_calls:
        clock.tick(is_backward_pass)
        forcing.after_piece()
        watching.begin()


@contextlib.contextmanager
def _phase(phase: Phase) -> Iterator[None]:
    if not is_recording or is_compiling:
        yield
        return
    if not native.memcast_begin(phase):
        stopping.stop()
    clock.open_calls += phase == Phase.BACKWARD
    clock.is_saving |= phase == Phase.SAVING
    try:
        yield
    finally:
        clock.open_calls -= phase == Phase.BACKWARD
        clock.is_saving &= phase != Phase.SAVING
        native.memcast_end(phase)
    if phase == Phase.BACKWARD:
        _end_piece(is_backward_pass=True)


def _marked(phase: Phase) -> Callable[..., Any]:
    def call(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        with _phase(phase):
            return original(*args, **kwargs)

    return call


def _after_step(optimizer: Optimizer) -> None:
    """Looks again when something has changed, and at ever longer intervals."""
    global _live_bytes
    counts = recorder.counts()
    is_due = counts.steps.bit_count() == 1 or counts.steps == 3
    if models.have_moved:
        models.label_weights()
    if _state_sizes.get(optimizer) != len(optimizer.state) or is_due:
        _state_sizes[optimizer] = len(optimizer.state)
        models.label_state(optimizer)
    if is_due and counts.steps > 2 and counts.live_bytes > _live_bytes:
        census.look()
    elif not clock.open_calls:
        census.look_if_due()
    _live_bytes = counts.live_bytes
    seats.note_step()


def _watch_modules() -> None:
    @around("torch.nn:Module.__init__", "torch.nn:Module.__setstate__")
    def make(original: Callable[..., None], module: nn.Module, /, *args: Any, **kwargs: Any) -> None:
        original(module, *args, **kwargs)
        if not is_dynamo_compiling():
            models.note(module)

    @around("torch.nn:Module._apply")
    def move(original: Callable[..., nn.Module], /, *args: Any, **kwargs: Any) -> nn.Module:
        models.have_moved = True
        return original(*args, **kwargs)

    # Hooks would do too, but some modules leave their fast path when they see any.
    @around("torch.nn:Module._call_impl")
    def call(call_module: Callable[..., Any], module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        if (
            is_dynamo_compiling()
            or is_compiling
            or not is_recording
            or role.is_server
            or not hasattr(module, "_modules")  # It has not called `super().__init__()`, which PyTorch will say.
            or not (clock.open_calls or models.is_call_on_gpu(module, args, kwargs))
        ):
            return call_module(module, *args, **kwargs)
        number = models.number_of(module)
        if models.have_moved:
            models.label_weights()
        if not clock.open_calls and models.has_weights(module):
            census.look_if_due()
            census.look_at_earlier_models()
        if not native.memcast_enter(number, module.training):
            stopping.stop()
        clock.open_calls += 1
        stacks.remember_callers(own_frame := id(sys._getframe()))
        try:
            output = call_module(module, *args, **kwargs)
        finally:
            clock.open_calls -= 1
            stacks.forget_callers(own_frame)
            is_outermost = native.memcast_leave(number)
        for tensor in models.tensors_in(output) if is_outermost else ():
            recorder.write_about(tensor, "output")
        _end_piece(is_backward_pass=False)
        return output


def _step(original: Callable[..., Any], optimizer: Optimizer, /, *args: Any, **kwargs: Any) -> Any:
    with _phase(Phase.OPTIMIZER):
        loss = original(optimizer, *args, **kwargs)
    if is_recording:
        _after_step(optimizer)
    return loss


def _watch_optimizers() -> None:
    name = "torch.optim:Optimizer.profile_hook_step"

    @around(name)
    def mark_steps(add_hooks: Callable[..., Any], plain_step: Callable[..., Any]) -> Callable[..., Any]:
        native.memcast_note_optimizer()
        leaps.has_optimizer = True
        return wrapped(name, _step, add_hooks(plain_step))


def _label_kv_cache(update: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    states = update(*args, **kwargs)
    # In training they are saved for backward anyway.
    if not is_dynamo_compiling() and is_recording and not torch.is_grad_enabled():
        for tensor, name in zip(states, ("keys", "values"), strict=False):
            recorder.write_about(tensor, "role", Category.KV_CACHE, -1, name)
    return states


def _replay(original: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
    """A loop that only replays a CUDA graph calls no module, and must be shortened all the same."""
    original(*args, **kwargs)
    if is_recording and not is_compiling and not role.is_server:
        if not native.memcast_end_replay():
            stopping.stop()
        _end_piece(is_backward_pass=False)


def watch() -> None:
    _watch_modules()
    _watch_optimizers()
    around("torch.autograd:backward")(_marked(Phase.BACKWARD))
    around("torch.cuda:CUDAGraph.replay")(_replay)
    around("torch:save", "safetensors.torch:save_file")(_marked(Phase.SAVING))
    around("transformers.cache_utils:Cache.update")(_label_kv_cache)
