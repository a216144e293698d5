import html
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from memcast._files import write_text


class _Result(Mapping[str, Any]):
    """The JSON of docs/reference/json.md. It prints as the command's report, and shows that in a notebook."""

    def __init__(self, document: str, report: str) -> None:
        self._document, self._report = document, report
        self._fields: dict[str, Any] = json.loads(document)

    def __getitem__(self, key: str) -> Any:
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __str__(self) -> str:
        return self._report

    def __repr__(self) -> str:
        return f"<memcast.{type(self).__name__}: {self._report.splitlines()[0]}>"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._report)}</pre>"


class Fit(_Result):
    @property
    def largest(self) -> int | None:
        return self["largest"]


class Plan(_Result):
    @property
    def layouts(self) -> list[dict[str, Any]]:
        return self["layouts"]

    @property
    def best(self) -> dict[str, Any] | None:
        """None if no layout fits."""
        return self.layouts[0] if self.layouts[0]["fits"] else None


class Advice(_Result):
    @property
    def fits(self) -> bool:
        return self["plan"]["fits"]

    @property
    def changes(self) -> list[dict[str, Any]]:
        return self["plan"]["changes"]


class Profile(_Result):
    """In a notebook it draws its page."""

    def __init__(self, document: str, report: str, page: str) -> None:
        super().__init__(document, report)
        self._page = page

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

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and script apart from the notebook's.
        return (
            '<iframe sandbox="allow-scripts" title="memcast" style="width: 100%; height: 760px; border: 0" '
            f'srcdoc="{html.escape(self._page)}"></iframe>'
        )
