"""Tables that hold the rows of every PyTorch release, each row once.

A row starts with the releases that it holds for: `2.11-2.13`, or `2.14-` for that one and all later ones. A `.inc`
table is written for C++ to include. Any other has a tab after the span, and a `.xz` one is compressed.
"""

import lzma
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RELEASES = ROOT / "hardware/releases.inc"


def as_numbers(release):
    return tuple(map(int, release.split(".")))


def recorded_releases():
    return [".".join(each) for each in re.findall(r"^\{\{(\d+), (\d+)\}", RELEASES.read_text(), re.MULTILINE)]


def holds(span, release):
    first, _, last = span.partition("-")
    return as_numbers(first) <= as_numbers(release) <= as_numbers(last or release)


def spans_and_rows(table: Path):
    if not table.exists():
        return []
    text = lzma.decompress(table.read_bytes()).decode() if table.suffix == ".xz" else table.read_text()
    return re.findall(r'^\{"([^"]*)", (.*)\},$' if table.suffix == ".inc" else r"^([^\t]*)\t(.*)$", text, re.MULTILINE)


def read(table: Path, release: str) -> list[str]:
    return [row for span, row in spans_and_rows(table) if holds(span, release)]


def write(table: Path, release: str, rows: Iterable[str]) -> None:
    """Replaces the rows of one recorded release, and keeps those of the others."""
    releases, holders = recorded_releases(), defaultdict(set)
    for span, row in spans_and_rows(table):
        holders[row] |= {each for each in releases if each != release and holds(span, each)}
    for row in rows:
        holders[row].add(release)
    lines = []
    for row in sorted(holders):
        for is_held, run in groupby(releases, holders[row].__contains__):
            if is_held:
                run = list(run)
                span = f"{run[0]}-{'' if run[-1] == releases[-1] else run[-1]}"
                lines.append(f'{{"{span}", {row}}},\n' if table.suffix == ".inc" else f"{span}\t{row}\n")
    text = "".join(lines).encode()
    draft = table.with_name(table.name + ".new")
    draft.write_bytes(lzma.compress(text, preset=9) if table.suffix == ".xz" else text)
    draft.rename(table)
