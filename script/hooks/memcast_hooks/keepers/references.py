"""Follows Python's references between variables and tensors. It runs none of the job's code."""

import collections
import contextlib
import gc
import itertools
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar

from memcast_shared.enums import Hold

_MOST_OBJECTS = 100_000
_MOST_ITEMS = 64  # From each end of a container. The tensors between them were mostly made by the same lines.
_MOST_LEVELS = 8
_MOST_REFERRERS = 8
_ITEM = "[…]"
_Found = TypeVar("_Found")
_LEAVES = (str, bytes, int, float, type(None), type, types.ModuleType, types.CodeType, types.BuiltinFunctionType)


class Keeper(NamedTuple):
    hold: Hold
    name: str


class _Path(NamedTuple):
    before: "_Path | None"
    step: str
    hold: Hold

    def keeper(self) -> Keeper:
        steps, path = [], self
        while path.before:
            steps.append(path.step)
            path = path.before
        name = path.step + "".join(reversed(steps)).replace(f"._modules{_ITEM}", "")
        while name.endswith(_ITEM):
            name = name.removesuffix(_ITEM)
        return Keeper(self.hold, name)


def _is(value: object, kind: type | tuple[type, ...]) -> bool:
    """`isinstance` would ask a proxy for its class."""
    return issubclass(type(value), kind)


def _has_plain_attributes(kind: type) -> bool:
    for base in type.__getattribute__(kind, "__mro__"):
        if (found := type.__getattribute__(base, "__dict__").get("__dict__")) is not None:
            return type(found) in (types.GetSetDescriptorType, types.MemberDescriptorType)
    return False


def _attributes_of(value: object) -> dict[str, object]:
    """A class may define `__dict__` itself, as a lazy proxy's does."""
    with contextlib.suppress(AttributeError, TypeError):
        if _has_plain_attributes(type(value)) and type(found := object.__getattribute__(value, "__dict__")) is dict:
            return found
    return {}


def _are_globals(value: object) -> bool:
    return type(value) is dict and "__spec__" in value and "__name__" in value


def _steps_from(value: object) -> Iterator[tuple[str, object]]:
    attributes = _attributes_of(value)
    for name, item in list(attributes.items()):
        if name == "_modules" and type(item) is dict:
            yield from ((f".{child}", module) for child, module in item.items())
        else:
            yield f".{name}", item
    items = gc.get_referents(value)
    if len(items) > 2 * _MOST_ITEMS:
        items[_MOST_ITEMS:-_MOST_ITEMS] = []
    step = _ITEM if _is(value, (list, tuple, dict, set, collections.deque)) else ""
    yield from ((step, item) for item in items if item is not attributes)


def _is_on_cycle(start: object, among: dict[int, object]) -> bool:
    seen, waiting = set[int](), [start]
    while waiting:
        for item in gc.get_referents(waiting.pop()):
            if item is start:
                return True
            if id(item) in among and id(item) not in seen:
                seen.add(id(item))
                waiting.append(item)
    return False


def _name_within(holders: Iterable[object]) -> str:
    """`Node.output`, for the first object or call that has one of those before it."""
    nearer: set[int] = set()
    for holder in holders:
        if type(holder) is types.FrameType:
            return f"{holder.f_code.co_name}()"
        for name, item in _attributes_of(holder).items():
            if id(item) in nearer:
                return f"{type(holder).__name__}.{name}"
        nearer.add(id(holder))
    return ""


class Walk(Generic[_Found]):
    """Finds the objects of one kind. Each object is visited once, but those are given for each thing that has them."""

    def __init__(self, kind: type[_Found]) -> None:
        self._kind = kind
        self._seen: set[int] = set()
        self._unseen: list[_Found] | None = None

    def down_from(self, roots: Iterable[tuple[str, object]], hold: Hold = Hold.VARIABLE) -> list[tuple[Keeper, _Found]]:
        found = []
        waiting = collections.deque((_Path(None, name, hold), value) for name, value in roots)
        for _ in range(_MOST_OBJECTS):
            if not waiting:
                break
            path, value = waiting.popleft()
            if _is(value, self._kind):
                found.append((path.keeper(), value))
            if id(value) in self._seen or _are_globals(value):
                continue
            self._seen.add(id(value))
            if path.hold == Hold.VARIABLE and _is(value, (BaseException, types.TracebackType)):
                path = path._replace(hold=Hold.EXCEPTION)
            for step, item in _steps_from(value):
                if not _is(item, _LEAVES):
                    waiting.append((_Path(path, step, path.hold) if path.hold == Hold.VARIABLE else path, item))
        return found  # type: ignore[return-value]

    def up_from_largest(self, size_of: Callable[[_Found], int]) -> list[tuple[Keeper, _Found]] | None:
        """For the largest that has not been found, and all that is kept with it. Nothing if there is none."""
        if self._unseen is None:
            found = (each for each in gc.get_objects() if _is(each, self._kind) and id(each) not in self._seen)
            self._unseen = sorted(filter(size_of, found), key=size_of)
        self._unseen[:] = [each for each in self._unseen if id(each) not in self._seen]
        if not self._unseen:
            return None
        holders = self._holders_of(self._unseen.pop())
        for variables in filter(_are_globals, holders.values()):
            assert isinstance(variables, dict)
            prefix = variables["__name__"]
            return self.down_from((f"{prefix}.{name}", each) for name, each in variables.items() if id(each) in holders)
        if not any(_is_on_cycle(each, holders) for each in holders.values()):
            return []
        name = _name_within(holders.values())
        return self.down_from(((name, each) for each in holders.values()), Hold.CYCLE)

    def _holders_of(self, held: object) -> dict[int, object]:
        """By `id`, the nearest first. Each level takes a pass over all objects."""
        holders: dict[int, object] = {id(held): held}
        level = [held]
        for _ in range(_MOST_LEVELS):
            own = {id(holders), id(level), id(self._unseen)}
            referrers = gc.get_referrers(*level)
            new = (each for each in referrers if id(each) not in holders and id(each) not in own)
            level = list(itertools.islice(new, _MOST_REFERRERS))
            del referrers, new
            holders.update((id(each), each) for each in level)
            if not level or any(map(_are_globals, level)):
                break
        return holders
