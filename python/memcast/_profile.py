import html
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from memcast._files import write_text


class Profile(Mapping[str, Any]):
    """The JSON of docs/json.md. It prints as the command's report, and draws itself in a notebook."""

    def __init__(self, document: str, report: str, page: str) -> None:
        self._document, self._report, self._page = document, report, page
        self._fields: dict[str, Any] = json.loads(document)

    def __getitem__(self, key: str) -> Any:
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    @property
    def fits(self) -> bool:
        return self["fits"]

    @property
    def confidence(self) -> str:
        return self["confidence"]

    @property
    def peak_allocated_bytes(self) -> int:
        return self["peak"]["allocated_bytes"]

    @property
    def peak_reserved_bytes(self) -> int:
        return self["peak"]["reserved_bytes"]

    @property
    def device_bytes(self) -> int:
        return self["peak"]["device_bytes"]

    def save(self, path: str | Path) -> None:
        """Writes the page if the name ends in .html, and otherwise the JSON."""
        target = Path(path)
        write_text(target, self._page if target.suffix == ".html" else self._document)

    def __str__(self) -> str:
        return self._report

    def __repr__(self) -> str:
        return f"<memcast.Profile: {self._report.splitlines()[0]}>"

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and script apart from the notebook's.
        return (
            '<iframe sandbox="allow-scripts" title="memcast" style="width: 100%; height: 760px; border: 0" '
            f'srcdoc="{html.escape(self._page)}"></iframe>'
        )
