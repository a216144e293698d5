"""Unpacks conda-forge's packages into a folder, at the versions of environment.yml: fetch_libraries.py FOLDER NAME...

PyPI has no package of CLI11. Only headers are used, so nothing that a package depends on is fetched.
"""

import asyncio
import re
import sys
from pathlib import Path

import rattler

ENVIRONMENT = Path(__file__).resolve().parent.parent / "environment.yml"


async def fetch(folder: str, names: list[str]) -> None:
    pinned = dict(re.findall(r"^  - ([\w-]+)=([\d.]+)$", ENVIRONMENT.read_text(), re.MULTILINE))
    wanted = [f"{name} {pinned[name]}.*" for name in names]
    found = await rattler.Gateway().query(["conda-forge"], ["linux-64"], wanted, recursive=False)
    records = sorted((each for part in found for each in part), key=lambda each: (each.version, each.build_number))
    newest = {record.name.normalized: record for record in records}
    await rattler.install([newest[name] for name in names], folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(fetch(sys.argv[1], sys.argv[2:]))
