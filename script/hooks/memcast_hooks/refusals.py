"""Ends a run for which memcast has no figure, and leaves it the reason."""

import os
import sys
from pathlib import Path
from types import ModuleType
from typing import NoReturn

BAD_INPUT, CANNOT_TELL = 2, 3


def refuse(code: int, cause: str, next_step: str) -> NoReturn:
    text = f"{code}\n{cause}\n{next_step}\n"
    Path(os.environ["MEMCAST_LOGS"], "refusal").write_text(text, "utf-8", "backslashreplace")
    os._exit(code)


def require_matching(torch: ModuleType) -> None:
    wanted = os.environ["MEMCAST_TORCH"]
    install = f"{sys.executable} -m pip install --force-reinstall torch=={wanted}"
    if torch.version.cuda is None:
        cause = f"the job's PyTorch {torch.__version__} has no CUDA, and the null GPU runs CUDA's code"
        refuse(BAD_INPUT, cause, f"Install PyPI's build, which needs no GPU and no driver: {install}")
    if torch.__version__.partition("+")[0] != wanted:
        cause = f"memcast was built against PyTorch {wanted}, and the script has {torch.__version__}"
        refuse(BAD_INPUT, cause, f"Install memcast into the script's environment with pip, or run: {install}")
