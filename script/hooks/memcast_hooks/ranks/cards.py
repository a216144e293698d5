"""The machine has as many cards as the job asks for. CUDA counts them once, so memcast then starts the job again."""

import os
from pathlib import Path

from memcast_hooks.refusals import BAD_INPUT, refuse

_MOST = 16  # PyTorch's own limit.
MAY_ADD = os.environ.get("MEMCAST_MAY_ADD_CARDS") == "1"


def visible() -> list[str]:
    return os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")


def count() -> int:
    return len(visible())


def _require_allowed(wanted: int) -> None:
    if wanted > _MOST:
        refuse(BAD_INPUT, f"the job asks for {wanted} cards in one machine", f"PyTorch takes {_MOST}. Use more nodes.")
    if not MAY_ADD:
        refuse(BAD_INPUT, f"the job asks for {wanted} cards, and --cards gives it {count()}", "Leave out --cards.")


def ask_for(wanted: int) -> None:
    """Returns if there are enough."""
    if wanted > count():
        _require_allowed(wanted)
        Path(os.environ["MEMCAST_LOGS"], f"{wanted}.cards").touch()
        refuse(BAD_INPUT, f"the job asks for {wanted} cards, and sees {count()}", "Check its CUDA_VISIBLE_DEVICES.")


def variables_for_children(wanted: int) -> dict[str, str]:
    """Processes that have not started yet need no second run. Nor need each have a card of its own."""
    is_short = count() < wanted and MAY_ADD
    return {"CUDA_VISIBLE_DEVICES": ",".join(map(str, range(min(wanted, _MOST))))} if is_short else {}
