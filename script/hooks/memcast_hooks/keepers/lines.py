"""Names the user's line that adds to a keeper. The source is read for nothing else."""

import ast
import functools
import linecache
import warnings
from collections.abc import Iterable, Iterator

from memcast_hooks import places
from memcast_hooks.places import Place

_ADDING = {"append", "appendleft", "extend", "add", "insert", "setdefault"}
files: set[str] = set()  # Of the user's, whose code has run beside the GPU's work.


def _nodes_of(file: str) -> list[ast.AST]:
    """Nothing for code that has no source."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(ast.walk(ast.parse("".join(linecache.getlines(file)))))
    except (SyntaxError, ValueError):
        return []


def _within(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    return (inner for node in nodes for inner in ast.walk(node))


def _last_name(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _names_in(*nodes: ast.AST) -> set[str]:
    """Variables, and attributes of `self`."""
    own = (node for node in _within(nodes) if not isinstance(node, ast.Attribute) or _last_name(node.value) == "self")
    return set(map(_last_name, own)) - {"", "self"}


def _added_to(node: ast.AST) -> ast.expr | None:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in _ADDING:
        return node.func.value
    if isinstance(node, ast.AugAssign):
        return node.target
    if isinstance(node, ast.Assign):
        target = node.targets[0]
        if isinstance(target, ast.Subscript) or _last_name(target) in _names_in(node.value):
            return target
    return None


def _chain_of(holder: ast.expr) -> list[str]:
    """`self.history` for `self.history["loss"]`, name by name."""
    if isinstance(holder, ast.Subscript):
        return _chain_of(holder.value)
    return [*_chain_of(holder.value), holder.attr] if isinstance(holder, ast.Attribute) else [_last_name(holder)]


@functools.cache
def _candidates(file: str) -> list[tuple[Place, list[str]]]:
    found, nodes = [], _nodes_of(file)
    all_loops = [node for node in nodes if isinstance(node, ast.For | ast.While)]
    for node in nodes:
        if holder := _added_to(node):
            place, chain = Place(file, holder.lineno), _chain_of(holder)
            loops = [loop for loop in all_loops if loop.lineno <= place.line <= (loop.end_lineno or 0)]
            fresh = [each for each in _within(loops[-1:]) if isinstance(each, ast.Assign) and not _added_to(each)]
            is_made_anew = any(chain[-1] in _names_in(*each.targets) for each in fresh)
            if not is_made_anew and (loops or len(chain) > 1 or isinstance(node, ast.Call)):
                found.append((place, chain))
    return found


def adding_to(keeper: str) -> tuple[str, str]:
    """The place and its code, or empty texts. The object may have another name there, as `self`."""
    names = keeper.replace("[…]", "").split(".")
    for file in sorted(files | {frame.f_code.co_filename for frame in places.users_frames()}):
        for place, chain in _candidates(file):
            if chain[-1] == names[-1] and (len(chain) > 1) == (len(names) > 1):
                return str(place), linecache.getline(*place).strip()
    return "", ""
