"""Acts before and after a module is imported, without importing it."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

_watched: set[str] = set()
_running: set[str] = set()  # They are in `sys.modules`, and do not have all their names yet.
_before: dict[str, Callable[[], None]] = {}
_after: dict[str, list[Callable[[], None]]] = defaultdict(list)


def way_to(module: str) -> list[str]:
    """`a`, `a.b` and `a.b.c` for the last."""
    parts = module.split(".")
    return [".".join(parts[: count + 1]) for count in range(len(parts))]


def watch(modules: Iterable[str]) -> None:
    """Only these and their packages can be waited for."""
    _watched.update(name for module in modules for name in way_to(module))
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


def before_import(name: str, action: Callable[[], None]) -> None:
    _before[name] = action


def after_import(name: str, action: Callable[[], None]) -> None:
    if sys.modules.get(name) and name not in _running:
        action()
    else:
        _after[name].append(action)


def _with_actions(name: str, run: Callable[[ModuleType], None]) -> Callable[[ModuleType], None]:
    def run_module(module: ModuleType) -> None:
        _before.pop(name, lambda: None)()
        _running.add(name)
        try:
            run(module)
        finally:
            _running.discard(name)
        for action in _after.pop(name, []):
            action()

    return run_module


class _Finder:
    """Leaves the finding to the others."""

    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _watched:
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not cls)
        spec = next(filter(None, specs), None)
        if spec and spec.loader:
            spec.loader.exec_module = _with_actions(name, spec.loader.exec_module)  # type: ignore[method-assign,assignment]
        return spec
