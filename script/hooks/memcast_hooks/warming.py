"""A warm process imports a script's libraries once, and then runs the script in a fork for each request.

memcast talks to it through files in the folder of the logs. `warm` has the visible cards and the modules to import, and
`request` the words of a command. `idle` says that it waits for the next one, and has the last one's exit code.
"""

import contextlib
import gc
import importlib
import os
import signal
import sys
import sysconfig
import time
from pathlib import Path

_LOGS = Path(os.environ["MEMCAST_LOGS"])
FOR_RANKS = "MEMCAST_MAY_WARM"
_may_warm = os.getppid() == os.getsid(0) or os.environ.pop(FOR_RANKS, "") == "1"  # The command itself, or its rank.
_variables_at_start = dict(os.environ)
is_warm = False
# A launcher asks whether there is a card. If it asked CUDA, no fork of it could use one.
ASKS_NVML = "PYTORCH_NVML_BASED_CUDA_CHECK"
was_asking_nvml = ASKS_NVML in os.environ


def variables_for_rank(rank: int) -> dict[str, str]:
    return {FOR_RANKS: "1"} if _may_warm and rank == 0 and not is_warm else {}


def note_import_of_torch() -> None:
    """PyTorch reads some variables as it loads, so a script that sets any before then must do the import itself."""
    global _may_warm
    _may_warm = _may_warm and os.environ == _variables_at_start


def list_imports() -> None:
    standard = sysconfig.get_path("stdlib")
    origins = {
        name: str(getattr(getattr(each, "__spec__", None), "origin", "")) for name, each in dict(sys.modules).items()
    }
    installed = (name for name, origin in origins.items() if origin.startswith(standard) or "-packages/" in origin)
    if _may_warm:
        cards = _variables_at_start.get("CUDA_VISIBLE_DEVICES", "")
        (_LOGS / "imports").write_bytes(os.fsencode("\n".join([cards, *installed])))


def _take(name: str) -> str:
    path = _LOGS / name
    while not path.exists():
        time.sleep(0.005)
    text = os.fsdecode(path.read_bytes())
    path.unlink()
    return text


def _import_all(names: list[str]) -> None:
    for name in names:
        with contextlib.suppress(Exception):  # The script's own import will show whether that matters.
            importlib.import_module(name)


def _change_arguments(words: list[str]) -> None:
    own = len(sys.orig_argv) - len(sys.argv) + 1  # Python has already acted on so many.
    if Path(words[0]).name == "torchrun":
        words = [*sys.orig_argv[:own], *words[1:]]
        os.environ.setdefault(ASKS_NVML, "1")
    if words[1:own] != sys.orig_argv[1:own]:
        os._exit(1)
    sys.argv[1:] = sys.orig_argv[own:] = words[own:]


def serve() -> None:
    """Returns in each fork, and at once in a process that is not a warm one."""
    global is_warm
    if not (_LOGS / "warm").exists():
        return
    os.environ["CUDA_VISIBLE_DEVICES"], *names = _take("warm").split("\n")
    is_warm = True
    gc.disable()
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # A fork would wait for ever for OpenMP's threads.
    _import_all(names)
    gc.freeze()
    gc.enable()

    code = 0
    while True:
        (_LOGS / "idle").write_text(str(code))
        words = _take("request").split("\0")
        if (fork := os.fork()) == 0:
            os.setpgid(0, 0)
            torch.set_num_threads(threads)
            return _change_arguments(words)
        code = os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])
        with contextlib.suppress(ProcessLookupError):
            os.killpg(fork, signal.SIGKILL)
