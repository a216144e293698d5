"""Questions to the script's source, about the code that did not run."""

import ast
import functools
import linecache
import warnings
from collections.abc import Iterable, Iterator, Sequence

from memcast_hooks import places

Loop = ast.For | ast.While

# Calls that take no GPU memory worth counting, or whose memory has been seen.
LIGHT = frozenset(
    """print format write flush info debug warning warn error log close open dump dumps add_scalar add_scalars
    set_postfix set_description update step zero_grad save state_dict save_pretrained save_file makedirs mkdir join
    exists remove Path time perf_counter now strftime item tolist cpu numpy detach mean sum min max len int float str
    round abs exp sqrt cos dict list sorted keys values items get append clear range enumerate zip isinstance size exit
    train eval get_last_lr synchronize empty_cache collect reset memory_allocated max_memory_allocated
    memory_reserved max_memory_reserved mem_get_info reset_peak_memory_stats""".split()  # noqa: SIM905
)


@functools.cache
def nodes_of(file: str) -> list[ast.AST]:
    """Nothing for code that has no source."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return list(ast.walk(ast.parse("".join(linecache.getlines(file)))))
    except (SyntaxError, ValueError):
        return []


def within(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    return (inner for node in nodes for inner in ast.walk(node))


def lines_of(node: ast.stmt | ast.expr) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def last_name(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def names_in(*nodes: ast.AST) -> set[str]:
    """Variables, and attributes of `self`."""
    own = (node for node in within(nodes) if not isinstance(node, ast.Attribute) or last_name(node.value) == "self")
    return set(map(last_name, own)) - {"", "self"}


def loops_around(place: places.Place) -> list[Loop]:
    """From the outermost on."""
    return [node for node in nodes_of(place.file) if isinstance(node, Loop) and place.line in lines_of(node)]


def statements_after(place: places.Place) -> list[ast.stmt]:
    """Those of its function or file that follow it, and all the loops around it."""
    around = [node for node in nodes_of(place.file) if isinstance(node, ast.stmt) and place.line in lines_of(node)]
    functions = [node for node in around if isinstance(node, ast.FunctionDef)]
    last = lines_of([*loops_around(place), *reversed(around)][0])[-1] if around else place.line
    later = (node for node in within(functions[-1:] or nodes_of(place.file)[:1]) if isinstance(node, ast.stmt))
    return [node for node in later if node.lineno > last and isinstance(node, ast.Expr | ast.Assign | ast.Return)]


@functools.cache
def functions_of(file: str) -> list[ast.FunctionDef]:
    return [node for node in nodes_of(file) if isinstance(node, ast.FunctionDef)]


def users_functions(name: str) -> list[ast.FunctionDef]:
    return [function for file in list(places.lines_run) for function in functions_of(file) if function.name == name]


def sets_plain_value(node: ast.AST) -> bool:
    """As a counter or a flag is set."""
    return isinstance(node, ast.Assign | ast.AugAssign | ast.Return) and isinstance(node.value, ast.Constant)


def may_take_memory(code: Sequence[ast.AST], seen: frozenset[str] = frozenset()) -> bool:
    if code and isinstance(code[-1], ast.Raise):
        return False
    for call in (node for node in within(code) if isinstance(node, ast.Call)):
        name = last_name(call.func)
        # `optimizer.step()` is not the user's `step`, and `model.train()` is not their `train`.
        functions = [each for each in users_functions(name) if _is_method(each) == isinstance(call.func, ast.Attribute)]
        if name in seen:
            continue
        if any(may_take_memory(each.body, seen | {name}) for each in functions) if functions else name not in LIGHT:
            return True
    return False


def _is_method(function: ast.FunctionDef) -> bool:
    return [each.arg for each in function.args.args[:1]] == ["self"]


def has_come_to(file: str, node: ast.stmt | ast.expr) -> bool:
    return not places.SEES_EVERY_LINE or not places.lines_run[file].isdisjoint(lines_of(node))


def has_run(file: str, branch: ast.If, side: list[ast.stmt]) -> bool:
    """Of a side on the line of its test, that is not known."""
    lines = {line for statement in side for line in lines_of(statement)}
    return branch.lineno not in lines and not places.lines_run[file].isdisjoint(lines)


def branches(file: str) -> Iterator[ast.If | ast.IfExp]:
    """Those that the script came to."""
    return (node for node in nodes_of(file) if isinstance(node, ast.If | ast.IfExp) and has_come_to(file, node.test))


def hides_work(file: str, branch: ast.If | ast.IfExp) -> bool:
    if isinstance(branch, ast.IfExp):
        return may_take_memory([branch.body, branch.orelse])
    return any(not has_run(file, branch, side) and may_take_memory(side) for side in (branch.body, branch.orelse))
