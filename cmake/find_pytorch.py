"""Prints `VERSION;FOLDER;PREFIX` for the PyTorch of the environment that memcast is being installed into.

An installer builds in an environment of its own, and does not say which one the package is for. So this looks at the
processes that started the build: pip runs in that environment, and uv finds it by rules that it documents.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

ASK = """import importlib.metadata as m, importlib.util as u, sys
folder = u.find_spec('torch').submodule_search_locations[0]
print(m.version('torch').partition('+')[0], folder, sys.base_prefix, sep=';')
"""


class Process(NamedTuple):
    words: list[str]
    variables: dict[str, str]
    folder: Path

    def find(self, program: str) -> Path | None:
        found = shutil.which(self.folder / program if "/" in program else program, path=self.variables.get("PATH"))
        return Path(found) if found else None


def ancestors() -> Iterator[Process]:
    """The nearest first, as far as they are this user's."""
    number = os.getppid()
    while os.access(f"/proc/{number}/environ", os.R_OK):
        entry = Path("/proc", str(number))
        words, variables = (os.fsdecode((entry / name).read_bytes()).split("\0") for name in ("cmdline", "environ"))
        yield Process(words, dict(each.split("=", 1) for each in variables if "=" in each), (entry / "cwd").readlink())
        number = int((entry / "stat").read_text().rpartition(")")[2].split()[1])


def pythons_of_uv(uv: Process) -> Iterator[Path | None]:
    words = [part for word in uv.words for part in word.split("=", 1)]
    named = [value for option, value in pairwise(words) if option in ("--python", "-p")]
    for name in filter(None, [*named, uv.variables.get("UV_PYTHON")]):
        yield uv.find(f"./{name}/bin/python") or uv.find(f"{name}/bin/python") or uv.find(name)
    active = [uv.variables.get("VIRTUAL_ENV"), uv.variables.get("CONDA_PREFIX")] if "pip" in words else []
    project = uv.variables.get("UV_PROJECT_ENVIRONMENT", ".venv")
    if "--system" not in words:
        for folder in filter(None, [*active, *(each / project for each in (uv.folder, *uv.folder.parents))]):
            yield uv.find(f"{folder}/bin/python")
    yield uv.find("python3")


def candidates() -> Iterator[tuple[Path | None, dict[str, str]]]:
    """Each with the variables that it was started with, which may name further folders of packages."""
    yield Path(sys.executable), dict(os.environ)
    for process in ancestors():
        name = Path(process.words[0]).name
        if name == "uv":
            yield next(filter(None, pythons_of_uv(process)), None), process.variables
            return
        if name.startswith("python"):
            yield process.find(process.words[0]), process.variables


def main() -> int:
    named = os.environ.get("MEMCAST_PYTHON")
    as_user = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    for python, variables in [(Path(named), as_user)] if named else candidates():
        if python and subprocess.run([python, "-c", ASK], env=variables, stderr=subprocess.DEVNULL).returncode == 0:
            return 0
    print("memcast is built against your PyTorch, and none was found. Install it first.", file=sys.stderr)
    print("If it is installed, set MEMCAST_PYTHON to the Python that has it.", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
