"""torchrun starts only the ranks that are wanted. The other launchers start those of one machine, as they always do."""

import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

from memcast_hooks import warming
from memcast_hooks.changing import changed
from memcast_hooks.ranks import cards, choice, forks, seats, tasks
from memcast_hooks.ranks.peers import Board
from memcast_hooks.refusals import BAD_INPUT, refuse
from memcast_shared.patching import around, for_the_job, instead_of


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


def _poller_of(fork: int) -> Callable[[], int | None]:
    codes: list[int] = []

    def poll() -> int | None:
        if not codes and (ended := os.waitpid(fork, os.WNOHANG))[0]:
            codes.append(os.waitstatus_to_exitcode(ended[1]))
        return codes[0] if codes else None

    return poll


def _start(entrypoint: Any, args: list[Any], variables: dict[str, str], method: str) -> tuple[int, Callable[[], Any]]:
    """The process, and a function that gives its exit code once it has one."""
    if isinstance(entrypoint, str):
        words = [str(word).replace("${local_rank}", variables["LOCAL_RANK"]) for word in args]
        if forks.can_start(entrypoint, words):
            fork = forks.start(words, variables)
            return fork, _poller_of(fork)
        child = subprocess.Popen([entrypoint, *words], env=os.environ | variables)
        return child.pid, child.poll
    context: Any = multiprocessing.get_context(method)
    process = context.Process(target=entrypoint, args=args)
    with changed(os.environ, variables):
        for_the_job(process.start)
    return process.pid, lambda: process.exitcode


def _require_room_in_job(nodes: int, local_size: int) -> None:
    """The real launcher would wait for the missing nodes, or its ranks would find no card."""
    task, remedy = tasks.own(), "Make the launcher's options agree with the scheduler's."
    if (given := tasks.nodes_of_job()) and nodes > given:
        refuse(BAD_INPUT, f"the launcher waits for {nodes} nodes, and the job has {given}", remedy)
    if (given := tasks.stated_cards()) and local_size > given:
        refuse(
            BAD_INPUT, f"the launcher starts {local_size} ranks in a node, and the job has cards for {given}", remedy
        )
    if task and task.per_node > 1 and task.per_node * local_size > max(task.cards_of_node, local_size):
        cause = f"each node has {task.per_node} tasks, and each of those would launch {local_size} ranks"
        refuse(BAD_INPUT, cause, "Start one task in each node, as with --ntasks-per-node=1.")


def _is_left_to_first_node(config: Any, args: list[Any]) -> bool:
    """Its launcher starts the ranks of all nodes. memcast checks in the end that it has launched the same script."""
    if not (task := tasks.own()):
        return False
    is_left = task.number > 0 or (task.node > 0 and config.min_nodes > 1)
    script = next((word for word in map(str, args) if not word.startswith("-")), "a function")
    tasks.tell_memcast("not_launched" if is_left else "launched", script)
    if task.of > config.max_nodes:
        words = f"the launcher has --nnodes {config.max_nodes} in {task.of} tasks, and only one such job was run"
        tasks.tell_memcast("doubts", words)
    return is_left


def _launch(config: Any, entrypoint: Any, args: list[Any], health_check_server: object = None) -> dict[int, None]:
    """An elastic job gets its fewest nodes, where each card holds most."""
    _require_room_in_job(config.min_nodes, config.nproc_per_node)
    if _is_left_to_first_node(config, args):
        return {}
    launch = f"{os.getpid()} {time.monotonic_ns()}"
    board = Board(launch)
    board.want(choice.first_wanted(config.min_nodes * config.nproc_per_node))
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
            variables = _variables(rank, config.min_nodes, config.nproc_per_node, launch) | warming.variables_for_rank(
                rank
            )
            process, started[rank] = _start(entrypoint, args, variables, config.start_method)
            board.note_process(rank, process)
        time.sleep(0.05)


def _validate_in_accelerate(original: Callable[[Any], Any], args: Any) -> Any:
    if args.num_processes and not args.cpu:  # With one card, it would start one process.
        cards.ask_for(min(args.num_processes // (args.num_machines or 1), 8))
    return original(args)


def _check_in_lightning(original: Callable[..., list[int]], gpus: list[int], *args: Any, **kwargs: Any) -> list[int]:
    cards.ask_for(max(gpus) + 1)
    return original(gpus, *args, **kwargs)


def _spawn(original: Callable[..., Any], fn: Any, args: Any = (), nprocs: int = 1, *rest: Any, **kwargs: Any) -> Any:
    with changed(os.environ, cards.variables_for_children(nprocs) | {seats.SPAWN: f"{nprocs} {time.monotonic()}"}):
        return original(fn, args, nprocs, *rest, **kwargs)


def watch() -> None:
    instead_of("torch.distributed.launcher.api:launch_agent")(_launch)
    around("torch.multiprocessing.spawn:start_processes", "torch.multiprocessing:start_processes")(_spawn)
    around("accelerate.commands.launch:_validate_launch_command")(_validate_in_accelerate)
    instead_of("accelerate.utils.launch:is_port_in_use")(lambda port=None: False)
    for package in ("lightning.fabric", "lightning_fabric"):
        around(f"{package}.utilities.device_parser:_sanitize_gpu_ids")(_check_in_lightning)
        instead_of(f"{package}.plugins.environments.lightning:find_free_network_port")(lambda: 29500)
