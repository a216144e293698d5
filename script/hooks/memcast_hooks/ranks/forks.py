"""A warm launcher has imported what its ranks will, so they start as its forks."""

import os
import runpy
import sys
from pathlib import Path
from types import ModuleType, TracebackType

from memcast_hooks import seeds, warming, watching
from memcast_hooks.ranks import cards


class _Become(BaseException):
    """It leaves the launcher's frames, so that the rank runs with none of them."""


def can_start(program: str, words: list[str]) -> bool:
    return (
        warming.is_warm
        and words[:1] == ["-u"]
        and len(words) > 1
        and Path(program).resolve() == Path(sys.executable).resolve()
    )


def _run(words: list[str]) -> None:
    """As Python would. Its module stays `__main__` to the end, and so keeps its tensors."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    if words[0] == "-m":
        sys.argv[:], sys.path[0] = words[1:], str(Path.cwd())
        runpy._run_module_as_main(words[1])  # type: ignore[attr-defined]
        return
    sys.argv[:], sys.path[0] = words, str(Path(words[0]).resolve().parent)
    main.__file__ = str(Path(words[0]).absolute())
    exec(compile(Path(words[0]).read_bytes(), main.__file__, "exec"), vars(main))


def start(words: list[str], variables: dict[str, str]) -> int:
    """Gives the rank's process."""
    if cards.MAY_ADD and cards.count() != int(variables["LOCAL_WORLD_SIZE"]):  # CUDA has counted them already.
        os._exit(1)
    if process := os.fork():
        return process
    import torch

    # A fork makes PyTorch's pool of threads anew at its first use. Autograd's threads would race to do so, and abort.
    torch.set_num_threads(torch.get_num_threads())
    os.environ.update(variables)
    if not warming.was_asking_nvml:
        os.environ.pop(warming.ASKS_NVML, None)
    seeds.start_anew()
    usual_hook = sys.excepthook

    def become(_: type[BaseException], __: BaseException, ___: TracebackType | None) -> None:
        sys.excepthook = usual_hook
        for name in ("last_type", "last_value", "last_traceback", "last_exc"):
            vars(sys).pop(name, None)
        watching.prepare()
        try:
            _run(words[1:])
        except Exception:
            os._exit(1)  # memcast then runs it from a cold start, which shows the error.
        sys.exit(0)

    sys.excepthook = become
    raise _Become
