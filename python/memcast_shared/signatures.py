"""Describes what a library has under a patch's name, and compares that with the table."""

import fnmatch
import functools
import inspect
import sys
from types import ModuleType

from memcast_shared.patch_table import Patch

MISSING = "missing"
_BORROWED = "borrowed "


def owner_of(name: str) -> tuple[object, str]:
    """What has the attribute, or None, and the attribute's name. The module must have been imported."""
    module, _, path = name.partition(":")
    *classes, attribute = path.split(".")
    start: object = sys.modules[module]
    return functools.reduce(lambda owner, each: getattr(owner, each, None), classes, start), attribute


def describe(name: str) -> str:
    """As `(self, loader)`. It is `(?)` for what is not written in Python."""
    owner, attribute = owner_of(name)
    if owner is None or not hasattr(owner, attribute):
        return MISSING
    value = inspect.unwrap(getattr(owner, attribute))
    parameters = ", ".join(inspect.signature(value).parameters) if inspect.isfunction(value) else "?"
    is_borrowed = isinstance(owner, ModuleType) and getattr(value, "__module__", None) != owner.__name__
    return f"{_BORROWED * is_borrowed}({parameters})"


def difference(patch: Patch, description: str) -> str | None:
    """Words that follow the library's name."""
    name = patch.name.replace(":", ".")
    if description == MISSING:
        return f"has no {name}"
    if description.startswith(_BORROWED) and not patch.is_borrowed:  # Its callers would not find the patch.
        return f"has moved {name}"
    parameters = description.removeprefix(_BORROWED)
    if not fnmatch.fnmatchcase(parameters, f"({patch.parameters})"):
        return f"has another signature for {name}{parameters}"
    return None
