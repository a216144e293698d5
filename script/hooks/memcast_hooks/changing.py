"""Changes a mapping, such as the environment, for a while."""

import contextlib
from collections.abc import Iterator, MutableMapping
from typing import Any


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
