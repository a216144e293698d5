"""Questions to the script's source, about the code that did not run."""

import ast
import functools
import linecache
import warnings
from collections.abc import Iterable, Iterator

from memcast_hooks import places

Loop = ast.For | ast.While

# Calls that take no GPU memory worth counting, or whose memory has been seen.
_LIGHT = {
    *("print", "format", "write", "flush", "info", "debug", "warning", "warn", "error", "log", "close", "open", "dump"),
    *("dumps", "add_scalar", "add_scalars", "set_postfix", "set_description", "update", "step", "zero_grad", "save"),
    *("state_dict", "save_pretrained", "save_file", "makedirs", "mkdir", "join", "exists", "remove", "Path", "time"),
    *("perf_counter", "item", "tolist", "cpu", "numpy", "detach", "mean", "sum", "min", "max", "len", "int", "float"),
    *("str", "round", "abs", "exp", "dict", "list", "append", "clear", "get", "items", "size", "exit", "train", "eval"),
    *("get_last_lr", "synchronize", "empty_cache", "collect", "memory_allocated", "max_memory_allocated", "reset"),
}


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


def _users_function(name: str) -> ast.FunctionDef | None:
    nodes = (node for file in list(places.lines_run) for node in nodes_of(file))
    return next((node for node in nodes if isinstance(node, ast.FunctionDef) and node.name == name), None)


def may_take_memory(statements: list[ast.stmt], seen: frozenset[str] = frozenset()) -> bool:
    if statements and isinstance(statements[-1], ast.Raise):
        return False
    for call in (node for node in within(statements) if isinstance(node, ast.Call)):
        name = last_name(call.func)
        function = _users_function(name) if isinstance(call.func, ast.Name) or name not in _LIGHT else None
        if name not in seen and (may_take_memory(function.body, seen | {name}) if function else name not in _LIGHT):
            return True
    return False


def has_run(file: str, branch: ast.If, side: list[ast.stmt]) -> bool:
    """Of a side on the line of its test, that is not known."""
    return (
        bool(side)
        and side[0].lineno > branch.lineno
        and any(places.lines_run[file] & set(lines_of(each)) for each in side)
    )


def branches(file: str) -> Iterator[ast.If]:
    """Those that the script came to."""
    run = places.lines_run[file] if places.SEES_EVERY_LINE else set()
    return (n for n in nodes_of(file) if isinstance(n, ast.If) and (not run or not run.isdisjoint(lines_of(n.test))))


def hides_work(file: str, branch: ast.If) -> bool:
    return any(not has_run(file, branch, side) and may_take_memory(side) for side in (branch.body, branch.orelse))
