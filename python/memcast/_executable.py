"""Finds and runs the executable. It never imports torch, which would take seconds."""

import importlib.metadata
import importlib.util
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

BUILT = Path(__file__).parent / "bin"


class MemcastError(Exception):
    """The command's own message: the cause, and the next step."""


class BadInputError(MemcastError):
    """The model, the inputs or the options are wrong. Exit code 2."""


class CannotTellError(MemcastError):
    """The job may be valid, but memcast has no figure for it. Exit code 3."""


def _torch_libraries(built_against: str) -> Path:
    rebuild = "Install memcast again, with the options --force-reinstall --no-deps --no-cache-dir for pip or uv."
    package = importlib.util.find_spec("torch")
    if package is None or package.origin is None:
        raise MemcastError(
            f"memcast: error: PyTorch is not installed\n  Install it: pip install torch=={built_against}"
        )
    installed = importlib.metadata.version("torch")
    # What follows the plus names a CUDA version, which leaves the C++ interface as it is.
    if installed.partition("+")[0] != built_against:
        raise MemcastError(
            f"memcast: error: it was built against PyTorch {built_against}, and {installed} is installed\n  {rebuild}"
        )
    return (Path(package.origin).parent / "lib/libtorch_cpu.so").resolve().parent


def locate() -> tuple[Path, dict[str, str]]:
    """The executable, and the environment that it needs. MEMCAST_EXECUTABLE names another, as from `make`."""
    environment = {"MEMCAST_PYTHON": sys.executable, **os.environ}
    if other := environment.get("MEMCAST_EXECUTABLE"):
        return Path(other), environment
    if not (BUILT / "memcast").exists():
        raise MemcastError(
            "memcast: error: this copy of the package has no executable\n"
            "  Install it with `pip install .`, or set MEMCAST_EXECUTABLE to build/bin/memcast."
        )
    libraries = _torch_libraries((BUILT / "torch-version").read_text().strip())
    environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [str(libraries), environment.get("LD_LIBRARY_PATH")]))
    environment["MEMCAST_ADDED_LIBRARY_PATH"] = str(libraries)  # A script that memcast runs does not get it.
    return BUILT / "memcast", environment


def run(words: Sequence[str | Path]) -> subprocess.CompletedProcess[str]:
    """Raises if the command gave no report."""
    executable, environment = locate()
    return checked(
        subprocess.run([executable, *words], capture_output=True, encoding="utf-8", errors="replace", env=environment)
    )


def checked(done: subprocess.CompletedProcess[str]) -> subprocess.CompletedProcess[str]:
    if done.returncode != 0 and not done.stdout:
        kind = {2: BadInputError, 3: CannotTellError}.get(done.returncode, MemcastError)
        raise kind(done.stderr.strip() or f"memcast ended with status {done.returncode}")
    return done
