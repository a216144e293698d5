"""nn.DataParallel copies a module to each card, and calls the copies in threads of one process."""

import functools
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn

from memcast_hooks import models, places
from memcast_hooks.ranks import cards
from memcast_hooks.recorder import write
from memcast_shared.patching import around, for_the_job


@functools.cache
def _warn_of_one_card(source: str) -> None:
    write("warning", "nn.DataParallel takes every card, and sees one. --cards says how many the machine has", source)


def _find_cards(original: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
    """PyTorch checks the numbers in Python, so the null GPU would not hear that more cards are wanted."""
    given = args[2] if len(args) > 2 else kwargs.get("device_ids")
    if isinstance(given, Sequence):
        numbers = [
            each if isinstance(each, int) else for_the_job(functools.partial(torch.device, each)).index
            for each in given
        ]
        cards.ask_for(max((number or 0 for number in numbers), default=0) + 1)
    elif given is None and cards.MAY_ADD and cards.count() == 1:
        _warn_of_one_card(places.here())
    original(*args, **kwargs)


def _copy(original: Callable[[nn.Module], nn.Module], module: nn.Module) -> nn.Module:
    replica = original(module)
    models.note_replica(replica, module)
    return replica


def _apply_in_turn(original: Callable[..., Any], modules: Sequence[nn.Module], *args: Any, **kwargs: Any) -> Any:
    """The log has one stack of module calls. Each copy keeps its thread, and so its own workspace for cuBLAS."""
    are_done = [threading.Event() for _ in modules]
    starter = sys._getframe(1)  # Its own would be in a cycle with this variable, and keep the inputs.

    def call(number: int, /, *inputs: Any, **options: Any) -> Any:
        if number > 0:
            are_done[number - 1].wait()
        places.starter.frame = starter
        try:
            return modules[number](*inputs, **options)
        finally:
            places.starter.frame = None
            are_done[number].set()

    return original([functools.partial(call, number) for number in range(len(modules))], *args, **kwargs)


def watch(is_measuring: bool) -> None:
    if not is_measuring:
        around("torch.nn:DataParallel.__init__")(_find_cards)
    around("torch.nn:Module._replicate_for_data_parallel")(_copy)
    around("torch.nn.parallel.data_parallel:parallel_apply")(_apply_in_turn)
