"""Reads the user's source for what batches that are skipped, or epochs that are not run, might do."""

import ast
import functools
import itertools
import re
from collections.abc import Iterator

from memcast_hooks import flow, places, syntax
from memcast_hooks.flow import Flow, Variable
from memcast_hooks.places import Place

_COUNTS_STEPS = re.compile(r"global_step|batch_idx|(num|n)_(updates|steps|iters?)|iteration")


def innermost_loop() -> frozenset[Place]:
    """The user's innermost running line that is in a loop, if there is one."""
    running = map(places.place_of, places.users_frames())
    return frozenset([place for place in running if syntax.loops_around(place)][:1])


def _counter_of(file: str, loop: syntax.Loop) -> set[Variable]:
    if not isinstance(loop, ast.For) or not syntax.names_in(loop.iter) & {"enumerate", "range", "count", "trange"}:
        return set()
    return flow.variables_in(file, loop.target.elts[0] if isinstance(loop.target, ast.Tuple) else loop.target)


def _counts(loops: list[tuple[str, syntax.Loop]]) -> Flow:
    """Those of the loops, whatever is raised by a constant in a loop or on an object, and a framework's."""
    counters = set().union(*(_counter_of(file, loop) for file, loop in loops))
    in_loops = set(syntax.within(loop for _, loop in loops))
    for file, node in flow.users_nodes():
        is_count = isinstance(node, ast.AugAssign) and isinstance(node.value, ast.Constant)
        if (
            isinstance(node, ast.AugAssign)
            and is_count
            and (node in in_loops or isinstance(node.target, ast.Attribute))
        ):
            counters |= flow.variables_in(file, node.target)
    return Flow(counters, lambda _, node: bool(_COUNTS_STEPS.fullmatch(syntax.last_name(node))), of_counts=True)


def _waiting_for(counts: Flow) -> Iterator[tuple[Place, str]]:
    for place, branch in counts.branches():
        if syntax.hides_work(place.file, branch):
            yield place, "a side of this branch never ran, and may in a step that was skipped"
    for place in counts.sizes():
        yield place, "this size follows a count of steps, and may be larger in one that was skipped"
    for file, node in flow.users_nodes():
        is_switch = isinstance(node, ast.Call) and syntax.last_name(node.func) == "requires_grad_"
        is_switch |= isinstance(node, ast.Assign) and syntax.last_name(node.targets[0]) == "requires_grad"
        if is_switch and isinstance(node, ast.Call | ast.Assign):
            values = node.args if isinstance(node, ast.Call) else [node.value]
            if any(counts.decides(file, value) for value in values):
                yield Place(file, node.lineno), "what is trained follows a count of steps, some of which were skipped"


def _uploads_of_collections(loops: list[tuple[str, syntax.Loop]]) -> Iterator[tuple[Place, str]]:
    in_loops, holders = set(syntax.within(loop for _, loop in loops)), set()
    for file, node in flow.users_nodes():
        adds = isinstance(node, ast.Attribute) and node.attr in ("append", "extend")
        if isinstance(node, ast.Attribute) and adds and (node in in_loops or not loops):
            holders |= flow.variables_in(file, node.value)
    collected = Flow(holders)
    for file, node in flow.users_nodes():
        if not isinstance(node, ast.Call) or node in in_loops:
            continue
        is_upload = syntax.last_name(node.func) in ("cuda", "to") or any(each.arg == "device" for each in node.keywords)
        if holders and is_upload and collected.decides(file, node):
            yield Place(file, node.lineno), "this moves what the batches left on the host, and some were skipped"


def doubts(shortened: frozenset[Place]) -> list[tuple[Place, str]]:
    """For epochs that are shortened at those lines."""
    return _doubts(shortened, sum(map(len, places.lines_run.values())))


@functools.cache
def _doubts(shortened: frozenset[Place], lines_run: int) -> list[tuple[Place, str]]:
    loops = [(place.file, syntax.loops_around(place)[-1]) for place in shortened]
    return [*_waiting_for(_counts(loops)), *_uploads_of_collections(loops)]


def is_anything_left() -> bool:
    """For a later turn of the loops that are running, or for their end."""
    running = list(map(places.place_of, places.users_frames()))
    counts = _counts([(place.file, loop) for place in running for loop in syntax.loops_around(place)])
    return any(_waiting_for(counts)) or any(
        syntax.may_take_memory(syntax.statements_after(each)) for each in _way_to_loop()
    )


def _way_to_loop() -> Iterator[Place]:
    """The user's running lines from the outermost on, as far as a loop or a library. What those call repeats."""
    outermost_first = reversed(list(map(places.place_of, places.frames())))
    from_users = itertools.dropwhile(lambda place: not places.is_users(place.file), outermost_first)
    for place in itertools.takewhile(lambda place: places.is_users(place.file), from_users):
        yield place
        if syntax.loops_around(place):
            return
