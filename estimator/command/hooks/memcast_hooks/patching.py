"""Ways to stand between a script and its libraries."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_before: dict[str, Callable[[], None]] = {}
_after: dict[str, list[Callable[[ModuleType], None]]] = {}


def around(owner: object, name: str) -> Callable[[Callable[..., Any]], None]:
    """Makes calls of `owner.name` go to the decorated function, with the original as its first argument."""

    def install(wrapper: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def replacement(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        setattr(owner, name, replacement)

    return install


@contextlib.contextmanager
def changed(mapping: MutableMapping[str, Any], entries: dict[str, Any]) -> Iterator[None]:
    before = {key: mapping[key] for key in entries if key in mapping}
    mapping.update(entries)
    try:
        yield
    finally:
        for key in entries:
            mapping.pop(key, None)
        mapping.update(before)


def before_import(name: str, action: Callable[[], None]) -> None:
    _before[name] = action


def after_import(name: str, action: Callable[[ModuleType], None]) -> None:
    if name in sys.modules:
        action(sys.modules[name])
    else:
        _after.setdefault(name, []).append(action)


class _Finder:
    """Leaves the finding to the others."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _after:
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec and spec.loader:

            @around(spec.loader, "exec_module")
            def run_module(original: Callable[[ModuleType], None], module: ModuleType) -> None:
                _before.pop(name, lambda: None)()
                original(module)
                for action in _after.pop(name, []):
                    action(module)

        return spec


sys.meta_path.insert(0, _Finder())
