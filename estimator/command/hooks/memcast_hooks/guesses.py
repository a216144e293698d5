"""States what the script did with values that the null GPU made up. Printing one is no assumption."""

import ast
import functools
from collections import defaultdict
from enum import IntEnum

from memcast_hooks import places, syntax
from memcast_hooks.places import Place
from memcast_hooks.recorder import Confidence, assume, fact

NO_ANSWER = -1
_SIZED_BY_ARGUMENTS = {
    *("zeros", "ones", "empty", "full", "rand", "randn", "randperm", "arange", "linspace", "eye", "new_zeros"),
    *("new_ones", "new_empty", "repeat", "expand", "narrow", "split", "topk", "pad", "interpolate", "range"),
}
_ROUTING = "routing takes its worst case: each expert gets a token, and all other tokens go to the same experts"


class Guess(IntEnum):
    """As in value_layer.h."""

    FLAG = 0
    NUMBER = 1
    RANKED_NUMBER = 2
    LARGEST_SIZE = 3
    ROUTED_SIZE = 4
    OTHER_SIZE = 5


_reads: dict[bool, set[Place]] = defaultdict(set)  # By whether a ranking was read.
_sized_at: dict[int, list[str]] = defaultdict(list)  # By ranking.


def on_guess(guess: int, ranking: int) -> int:
    stack = list(places.frames())
    if not stack or any(frame.f_code.co_filename.endswith("torch/_tensor_str.py") for frame in stack):
        return NO_ANSWER
    line = places.here()
    if guess >= Guess.LARGEST_SIZE:
        _note_made_up_size(line)
    if guess == Guess.LARGEST_SIZE:
        assume(Confidence.UPPER_BOUND, "values decide a size, and every item is taken to be kept", line)
    elif guess == Guess.OTHER_SIZE:
        assume(Confidence.APPROXIMATE, "made-up values decide a size, and the real ones may give a larger", line)
    elif guess == Guess.ROUTED_SIZE:
        assume(Confidence.UPPER_BOUND, _ROUTING, line)
        if ranking:
            _sized_at[ranking].append(line)
    else:
        reader = places.place_of(stack[0])
        if places.is_users(reader.file):
            _reads[guess == Guess.RANKED_NUMBER].update(map(places.place_of, places.users_frames()))
        if guess == Guess.FLAG:
            return _answer_flag(reader)
    return NO_ANSWER


@functools.cache
def _note_made_up_size(line: str) -> None:
    fact("made_up_size", line)


@functools.cache
def _answer_flag(place: Place) -> int:
    """The answer with which a check passes."""
    for node in syntax.nodes_of(place.file):
        if not isinstance(node, ast.If | ast.Assert) or place.line not in syntax.lines_of(node.test):
            continue
        if isinstance(node, ast.Assert) or _gives_up(node.body):
            assume(Confidence.UPPER_BOUND, "a check of made-up values is taken to pass", str(place))
            answers = _answers_for(node.test, isinstance(node, ast.Assert))
            return answers.pop() if len(answers) == 1 else NO_ANSWER
    if not places.is_users(place.file):
        assume(Confidence.UPPER_BOUND, "a made-up value picks a branch, on which the job goes on", str(place))
    return NO_ANSWER


def _gives_up(statements: list[ast.stmt]) -> bool:
    last = statements[-1]
    is_exit = (
        isinstance(last, ast.Expr) and isinstance(last.value, ast.Call) and syntax.last_name(last.value.func) == "exit"
    )
    return is_exit or isinstance(last, ast.Raise)


def _answers_for(test: ast.expr, outcome: bool) -> set[int]:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return _answers_for(test.operand, not outcome)
    if isinstance(test, ast.BoolOp):
        with_calls = [part for part in test.values if any(isinstance(node, ast.Call) for node in ast.walk(part))]
        return {answer for part in with_calls or test.values for answer in _answers_for(part, outcome)}
    return {int(outcome)}


def _names_from(file: str, lines: set[int]) -> set[str]:
    """The variables that get a value on those lines, or from such a variable."""
    assignments: list[tuple[set[str], set[str], bool]] = []
    for node in syntax.nodes_of(file):
        if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.NamedExpr) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            stored = [each for each in syntax.within(targets) if isinstance(getattr(each, "ctx", None), ast.Store)]
            is_read_here = not lines.isdisjoint(syntax.lines_of(node))
            assignments.append((set(map(syntax.last_name, stored)) - {""}, syntax.names_in(node.value), is_read_here))
    names: set[str] = set()
    while more := {name for to, used, is_read in assignments if is_read or used & names for name in to} - names:
        names |= more
    return names


def _sizes_in(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.Slice):
        return [bound for bound in (node.lower, node.upper) if bound]
    is_sized = isinstance(node, ast.Call) and syntax.last_name(node.func) in _SIZED_BY_ARGUMENTS
    return node.args if isinstance(node, ast.Call) and is_sized else []


def _state_uses(file: str, lines: set[int], are_ranked: bool) -> None:
    names = _names_from(file, lines)

    def is_made_up(value: ast.expr) -> bool:
        reads = (n for n in ast.walk(value) if isinstance(n, ast.Call) and not lines.isdisjoint(syntax.lines_of(n)))
        return bool(syntax.names_in(value) & names) or any(
            syntax.last_name(n.func) in ("item", "int", "tolist") for n in reads
        )

    for branch in syntax.branches(file):
        if is_made_up(branch.test) or not lines.isdisjoint(syntax.lines_of(branch.test)):
            source = str(Place(file, branch.lineno))
            has_left = isinstance(branch.body[-1], ast.Break) and syntax.has_run(file, branch, branch.body)
            if has_left or syntax.hides_work(file, branch):
                assume(Confidence.APPROXIMATE, "a made-up value picks a branch, and the other may take more", source)
            else:
                assume(Confidence.UPPER_BOUND, "a made-up value picks a branch, on which the job goes on", source)
    for node in syntax.nodes_of(file):
        if isinstance(node, ast.While) and is_made_up(node.test):
            assume(Confidence.APPROXIMATE, "a made-up value ends this loop", str(Place(file, node.lineno)))
        for size in filter(is_made_up, _sizes_in(node)):
            source = str(Place(file, size.lineno))
            if are_ranked:
                assume(Confidence.UPPER_BOUND, _ROUTING, source)
            else:
                assume(Confidence.APPROXIMATE, "a made-up number sets a size, and the real one may be larger", source)


def state_all() -> None:
    for are_ranked, reads in _reads.items():
        for file in {place.file for place in reads}:
            _state_uses(file, {place.line for place in reads if place.file == file}, are_ranked)
    for line, *others in _sized_at.values():
        if not others:  # The rows are not shared out, so the worst case is not known.
            assume(Confidence.APPROXIMATE, "a made-up ranking decides a size, and the real one may give a larger", line)
