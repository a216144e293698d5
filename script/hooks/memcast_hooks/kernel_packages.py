"""Packages of CUDA kernels, which a machine without a GPU seldom has. The report says which way a script went."""

import importlib.util
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FrameType

_STAND_INS = str(Path(os.environ["MEMCAST_HOOKS"], "stand_ins"))
_FLASH = "flash_attn"
_PACKAGES = {
    *(_FLASH, "flash_attn_3", "flash_attn_interface", "flashinfer", "natten", "sageattention", "xformers"),
    *("apex", "causal_conv1d", "cut_cross_entropy", "fla", "liger_kernel", "mamba_ssm", "transformer_engine"),
    *("deep_ep", "deep_gemm", "grouped_gemm", "megablocks"),
}

_missed: dict[str, dict[tuple[str, int], None]] = {}  # The lines that looked for each module, in their order.


class _LastFinder:
    """Is asked for what no other finder has."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name in _PACKAGES or name.startswith(f"{_FLASH}."):
            frame: FrameType | None = sys._getframe(1)
            while frame and "importlib" in frame.f_code.co_filename:
                frame = frame.f_back
            if frame:
                _missed.setdefault(name, {})[frame.f_code.co_filename, frame.f_lineno] = None


def watch() -> None:
    if os.environ.get("MEMCAST_STANDS_IN") == "1" and not importlib.util.find_spec(_FLASH):
        sys.path.append(_STAND_INS)
    sys.meta_path.append(_LastFinder)


def words_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from words_in(constant)
        elif isinstance(constant, str) and constant.isidentifier():
            yield constant


def note_callers() -> None:
    """A script may ask through a library, which has looked once and remembers. Only its names then show that."""
    from memcast_hooks import places

    for frame in places.users_frames():
        if _FLASH in _missed and any("flash_att" in word for word in words_in(frame.f_code)):
            _missed[_FLASH][frame.f_code.co_filename, 0] = None


def state() -> None:
    from memcast_hooks import places, recorder
    from memcast_shared.enums import Confidence

    flash = sys.modules.get(_FLASH)
    is_stood_in_for = (getattr(flash, "__file__", None) or "").startswith(_STAND_INS)
    if flash and is_stood_in_for:
        words = f"{_FLASH} is not installed, so memcast stood in for it with the allocations of {flash.__version__}"
        recorder.assume(Confidence.EXACT, words, "")
    for name, lines in _missed.items():
        own = [str(places.Place(file, line)) if line else "" for file, line in lines if places.is_users(file)]
        if name in sys.modules:
            continue
        if "." in name and is_stood_in_for:
            words = f"memcast does not stand in for {name}, so the script ran without it"
            recorder.write("warning", words, str(places.Place(*next(iter(lines)))))
        elif own:
            remedy = "give --flash-attn-stand-in always" if name == _FLASH else "install it here too"
            words = f"{name} is not installed, so the script ran without it. If the real job has it, {remedy}"
            recorder.write("warning", words, max(own, key=bool))
