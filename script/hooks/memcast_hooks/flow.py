"""Follows values through the user's source by name: through assignments, branches, arguments and results."""

import ast
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from memcast_hooks import places, syntax
from memcast_hooks.places import Place

# Attributes and functions go by their names alone, and other variables by their function or file too.
Variable = tuple[object, str]

_SHAPES = {"shape", "size", "len", "numel", "dim", "ndim", "device", "dtype"}
_ARITHMETIC = {"min", "max", "int", "float", "round", "abs", "bool", "ceil", "floor"}
_SIZED_BY_ARGUMENTS = {
    *("zeros", "ones", "empty", "full", "rand", "randn", "randperm", "arange", "linspace", "eye", "new_zeros"),
    *("new_ones", "new_empty", "repeat", "expand", "narrow", "split", "topk", "pad", "interpolate", "range"),
}


@dataclass
class _Source:
    """One file of the user's."""

    file: str
    owners: dict[ast.AST, ast.FunctionDef] = field(default_factory=dict)
    locals: set[Variable] = field(default_factory=set)

    def variable(self, node: ast.AST) -> Variable:
        name = syntax.last_name(node)
        if isinstance(node, ast.Subscript | ast.Starred):
            return self.variable(node.value)
        if isinstance(node, ast.Attribute):
            return None, name
        return (self.owners[node], name) if (self.owners.get(node), name) in self.locals else (self.file, name)


@functools.cache
def _source(file: str) -> _Source:
    source = _Source(file)
    for function in syntax.functions_of(file):  # Inner ones come later, and win.
        inside = list(ast.walk(function))
        source.owners.update(dict.fromkeys(inside, function))
        shared = {name for node in inside if isinstance(node, ast.Global) for name in node.names}
        names = {node.id for node in inside if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        source.locals |= {(function, name) for name in {*names, *_parameters(function)} - shared}
    return source


def _parameters(function: ast.FunctionDef) -> list[str]:
    return [each.arg for each in (*function.args.args, *function.args.kwonlyargs) if each.arg != "self"]


def variables_in(file: str, *targets: ast.AST) -> set[Variable]:
    parts = (part for each in targets for part in (each.elts if isinstance(each, ast.Tuple | ast.List) else [each]))
    return {_source(file).variable(part) for part in parts}


def _assigned_by(file: str, node: ast.AST) -> set[Variable]:
    if isinstance(node, ast.Assign):
        return variables_in(file, *node.targets)
    if isinstance(node, ast.AugAssign | ast.AnnAssign | ast.NamedExpr):
        return variables_in(file, node.target)
    if isinstance(node, ast.Return) and node in _source(file).owners:
        return {(None, f"{_source(file).owners[node].name}()")}
    return set()


def users_nodes() -> Iterator[tuple[str, ast.AST]]:
    return ((file, node) for file in list(places.lines_run) for node in syntax.nodes_of(file))


@functools.cache
def _transfers(file: str, files_known: int) -> list[tuple[ast.expr, set[Variable]]]:
    """Each expression with the variables that it decides. More files bring more functions."""
    found = []
    for node in syntax.nodes_of(file):
        if (targets := _assigned_by(file, node)) and (value := getattr(node, "value", None)):
            found.append((value, targets))
        elif isinstance(node, ast.If):
            counted = (each for each in syntax.within(node.body + node.orelse) if syntax.sets_plain_value(each))
            found.append((node.test, set().union(*(_assigned_by(file, each) for each in counted))))
        elif isinstance(node, ast.Call):
            is_of_object = isinstance(node.func, ast.Name) and node.func.id not in syntax.LIGHT
            callees = syntax.users_functions(syntax.last_name(node.func))
            for callee in callees or (syntax.users_functions("__call__") if is_of_object else []):
                given = [*zip(_parameters(callee), node.args, strict=False), *((k.arg, k.value) for k in node.keywords)]
                found += [(value, {(callee, name or "")}) for name, value in given]
    return found


class Flow:
    """All that follows from some variables, and from the expressions that `is_origin` accepts."""

    def __init__(
        self,
        variables: set[Variable],
        is_origin: Callable[[str, ast.AST], bool] = lambda *_: False,
        *,
        of_counts: bool = False,
    ) -> None:
        """A count is followed only through arithmetic: a tensor that it scales has no other size for it."""
        self._variables, self._is_origin, self._of_counts = set(variables), is_origin, of_counts
        transfers = [
            (file, *each) for file in list(places.lines_run) for each in _transfers(file, len(places.lines_run))
        ]
        while more := {
            v for file, value, to in transfers if not to <= self._variables and self.decides(file, value) for v in to
        }:
            self._variables |= more

    def decides(self, file: str, node: ast.AST) -> bool:
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Is | ast.IsNot):
            return False  # That asks whether there is a value, and not what it is.
        name = syntax.last_name(node.func if isinstance(node, ast.Call) else node)
        if self._is_origin(file, node) or (isinstance(node, ast.Call) and (None, f"{name}()") in self._variables):
            return True
        if isinstance(node, ast.Name | ast.Attribute) and _source(file).variable(node) in self._variables:
            return True
        if name in _SHAPES or (
            self._of_counts and isinstance(node, ast.Call | ast.Attribute | ast.Subscript) and name not in _ARITHMETIC
        ):
            return False
        return any(self.decides(file, part) for part in ast.iter_child_nodes(node))

    def branches(self) -> Iterator[tuple[Place, ast.If | ast.IfExp]]:
        for file in list(places.lines_run):
            for branch in syntax.branches(file):
                if self.decides(file, branch.test):
                    yield Place(file, branch.lineno), branch

    def sizes(self) -> Iterator[Place]:
        for file, node in users_nodes():
            sizes: list[ast.expr] = []
            if isinstance(node, ast.Slice):
                bounds = [bound for bound in (node.lower, node.upper) if bound and self.decides(file, bound)]
                sizes = [] if self._of_counts and len(bounds) == 2 else bounds  # A window that moves on keeps its size.
            elif isinstance(node, ast.Call) and syntax.last_name(node.func) in _SIZED_BY_ARGUMENTS:
                sizes = [
                    size
                    for size in node.args[: 1 if syntax.last_name(node.func) == "full" else None]
                    if self.decides(file, size)
                ]
            if sizes and syntax.has_come_to(file, sizes[0]):
                yield Place(file, sizes[0].lineno)
