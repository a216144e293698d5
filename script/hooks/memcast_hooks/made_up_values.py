"""States what the script did with values that the null GPU made up. Printing one is no assumption."""

import ast
import functools
from collections import defaultdict
from collections.abc import Iterator

from memcast_hooks import flow, places, syntax
from memcast_hooks.flow import Flow
from memcast_hooks.places import Place
from memcast_hooks.recorder import assume, fact
from memcast_shared.enums import Confidence, MadeUpUse

NO_ANSWER = -1
_READING = {"item", "tolist", "cpu", "to", "numpy", "int", "float", "bool", "equal", "allclose", "isfinite", "isnan"}
_GOES_ON = "a made-up value picks a branch, on which the job goes on"
_ROUTING = "routing takes its worst case: each expert gets a token, and all other tokens go to the same experts"


_reads: dict[bool, set[Place]] = defaultdict(set)  # By whether a ranking was read.
_flags: set[Place] = set()
_sized_at: dict[int, list[str]] = defaultdict(list)  # By ranking.


def on_made_up(use: int, ranking: int) -> int:
    stack = list(places.frames())
    if not stack or any(frame.f_code.co_filename.endswith("torch/_tensor_str.py") for frame in stack):
        return NO_ANSWER
    line = places.here()
    if use >= MadeUpUse.LARGEST_SIZE:
        _note_risk(line)
    if use == MadeUpUse.LARGEST_SIZE:
        assume(Confidence.UPPER_BOUND, "values decide a size, and every item is taken to be kept", line)
    elif use == MadeUpUse.OTHER_SIZE:
        assume(Confidence.APPROXIMATE, "made-up values decide a size, and the real ones may give a larger", line)
    elif use == MadeUpUse.ROUTED_SIZE:
        assume(Confidence.UPPER_BOUND, _ROUTING, line)
        if ranking:
            _sized_at[ranking].append(line)
    else:
        reader = places.place_of(stack[0])
        if places.is_users(reader.file):
            _reads[use == MadeUpUse.RANKED_NUMBER].add(reader)
        if use == MadeUpUse.FLAG:
            _flags.add(reader)
            return _answer_flag(reader)
    return NO_ANSWER


@functools.cache
def _note_risk(line: str) -> None:
    """If the script fails, this may be why."""
    fact("made_up_at", line)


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
        assume(Confidence.UPPER_BOUND, _GOES_ON, str(place))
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


def _state_branch(place: Place, branch: ast.If | ast.IfExp) -> None:
    if isinstance(branch, ast.If) and not (_gives_up(branch.body) or syntax.has_run(place.file, branch, branch.body)):
        _note_risk(str(place))
    if isinstance(branch, ast.If) and _may_have_left(place, branch):
        assume(Confidence.APPROXIMATE, "a made-up value may have ended this loop early", str(place))
    elif syntax.hides_work(place.file, branch):
        assume(Confidence.APPROXIMATE, "a made-up value picks a branch, and the other may take more", str(place))
    else:
        assume(Confidence.UPPER_BOUND, _GOES_ON, str(place))


def _may_have_left(place: Place, branch: ast.If) -> bool:
    last = branch.body[-1]
    if not isinstance(last, ast.Break | ast.Return) or not syntax.loops_around(place):
        return False
    return last.lineno == branch.lineno or last.lineno in places.lines_run[place.file]


def _selections(made_up: Flow) -> Iterator[Place]:
    """Where a mask that was made on the host picks from other data."""

    def is_mask(file: str, node: ast.AST) -> bool:
        return isinstance(node, ast.Compare) and made_up.decides(file, node)

    masks = Flow(set(), is_mask)
    for file, node in flow.users_nodes():
        is_read = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load) and syntax.has_come_to(file, node)
        if (
            isinstance(node, ast.Subscript)
            and is_read
            and masks.decides(file, node.slice)
            and not made_up.decides(file, node.value)
        ):
            yield Place(file, node.lineno)


def _state_uses(reads: set[Place], are_ranked: bool) -> None:
    def is_read(file: str, node: ast.AST) -> bool:
        is_call = isinstance(node, ast.Call) and syntax.last_name(node.func) in _READING
        return (
            isinstance(node, ast.Call) and is_call and any(Place(file, line) in reads for line in syntax.lines_of(node))
        )

    def is_read_by_test(file: str, node: ast.AST) -> bool:
        return node in tests or is_read(file, node)

    tested = (
        (file, node.test) for file, node in flow.users_nodes() if isinstance(node, ast.If | ast.IfExp | ast.While)
    )
    tests = {
        test for file, test in tested if any(Place(file, line) in reads & _flags for line in syntax.lines_of(test))
    }
    made_up = Flow(set(), is_read_by_test)
    for place, branch in made_up.branches():
        _state_branch(place, branch)
    for file, node in flow.users_nodes():
        if isinstance(node, ast.While) and made_up.decides(file, node.test):
            assume(Confidence.APPROXIMATE, "a made-up value ends this loop", str(Place(file, node.lineno)))
    for place in (*made_up.sizes(), *_selections(made_up)):
        _note_risk(str(place))
        if are_ranked:
            assume(Confidence.UPPER_BOUND, _ROUTING, str(place))
        else:
            assume(Confidence.APPROXIMATE, "a made-up number sets a size, and the real one may be larger", str(place))


def state_all() -> None:
    for are_ranked, reads in _reads.items():
        _state_uses(reads, are_ranked)
    for line, *others in _sized_at.values():
        if not others:  # The rows are not shared out, so the worst case is not known.
            assume(Confidence.APPROXIMATE, "a made-up ranking decides a size, and the real one may give a larger", line)
