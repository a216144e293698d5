"""torchrun starts only the ranks that are wanted. The other launchers start those of one machine, as they always do."""

import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from memcast_hooks.patching import after_import, around, changed
from memcast_hooks.ranks import cards, seats
from memcast_hooks.ranks.peers import Board


def _variables(rank: int, nodes: int, local_size: int, launch: str) -> dict[str, str]:
    numbers = {
        **dict.fromkeys(["RANK", "ROLE_RANK"], rank),
        **dict.fromkeys(["WORLD_SIZE", "ROLE_WORLD_SIZE"], nodes * local_size),
        "LOCAL_RANK": rank % local_size,
        "LOCAL_WORLD_SIZE": local_size,
        "GROUP_RANK": rank // local_size,
        "GROUP_WORLD_SIZE": nodes,
        "MASTER_PORT": 29500,
        "TORCHELASTIC_RESTART_COUNT": 0,
        "TORCHELASTIC_MAX_RESTARTS": 0,
    }
    texts = {"MASTER_ADDR": "localhost", "ROLE_NAME": "default", "TORCHELASTIC_RUN_ID": "none", seats.LAUNCH: launch}
    return {name: str(number) for name, number in numbers.items()} | texts | cards.variables_for_children(local_size)


def _start(entrypoint: Any, args: list[Any], variables: dict[str, str], method: str) -> tuple[int, Callable[[], Any]]:
    """The process, and a function that gives its exit code once it has one."""
    if isinstance(entrypoint, str):
        words = [str(word).replace("${local_rank}", variables["LOCAL_RANK"]) for word in args]
        child = subprocess.Popen([entrypoint, *words], env=os.environ | variables)
        return child.pid, child.poll
    context: Any = multiprocessing.get_context(method)
    process = context.Process(target=entrypoint, args=args)
    with changed(os.environ, variables):
        process.start()
    return process.pid, lambda: process.exitcode


def _launch(config: Any, entrypoint: Any, args: list[Any]) -> dict[int, None]:
    """An elastic job gets its fewest nodes, where each card holds most."""
    launch = f"{os.getpid()} {time.monotonic_ns()}"
    board = Board(launch)
    board.want(seats.first_wanted(config.min_nodes * config.nproc_per_node))
    started: dict[int, Callable[[], int | None]] = {}
    while True:
        codes = [code() for code in started.values()]
        if failure := next(filter(None, codes), None):
            sys.stderr.flush()
            os.kill(os.getpid(), -failure) if failure < 0 else os._exit(failure)  # memcast ends the others.
        fresh = board.wanted() - started.keys()
        if not fresh and None not in codes:
            return dict.fromkeys(range(config.nproc_per_node))
        for rank in sorted(fresh):
            variables = _variables(rank, config.min_nodes, config.nproc_per_node, launch)
            process, started[rank] = _start(entrypoint, args, variables, config.start_method)
            board.note_process(rank, process)
        time.sleep(0.05)


def _watch_accelerate(launch: ModuleType) -> None:
    @around(launch, "_validate_launch_command")
    def validate(original: Callable[[Any], Any], args: Any) -> Any:
        if args.num_processes and not args.cpu:  # With one card, it would start one process.
            cards.ask_for(min(args.num_processes // (args.num_machines or 1), 8))
        return original(args)


def _watch_lightning(parser: ModuleType) -> None:
    @around(parser, "_sanitize_gpu_ids")
    def check(original: Callable[..., list[int]], gpus: list[int], *args: Any, **kwargs: Any) -> list[int]:
        cards.ask_for(max(gpus) + 1)
        return original(gpus, *args, **kwargs)


def watch() -> None:
    after_import("torch.distributed.launcher.api", lambda api: setattr(api, "launch_agent", _launch))
    after_import("accelerate.commands.launch", _watch_accelerate)
    after_import("accelerate.utils.launch", lambda module: setattr(module, "is_port_in_use", lambda _: False))
    for package in ("lightning.fabric", "lightning_fabric"):
        after_import(f"{package}.utilities.device_parser", _watch_lightning)
        after_import(
            f"{package}.plugins.environments.lightning",
            lambda module: setattr(module, "find_free_network_port", lambda: 29500),
        )

    spawning: Any = sys.modules["torch.multiprocessing.spawn"]

    @around(spawning, "start_processes")
    def start(original: Callable[..., Any], fn: Any, args: Any = (), nprocs: int = 1, *rest: Any, **kwargs: Any) -> Any:
        with changed(os.environ, cards.variables_for_children(nprocs) | {seats.SPAWN: f"{nprocs} {time.monotonic()}"}):
            return original(fn, args, nprocs, *rest, **kwargs)

    torch.multiprocessing.start_processes = spawning.start_processes  # type: ignore[attr-defined]
