from __future__ import annotations

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from memcast._executable import BadInputError, run
from memcast._profile import Profile
from memcast._step_options import StepOptions

if TYPE_CHECKING:
    import torch


class Options(StepOptions, total=False):
    """The job's options, as `memcast estimate --help` describes them."""

    gpu: str
    allocator: str | None
    cudnn: str | int | None
    usable_memory: int | str | None
    limit: Mapping[str, int | str]


def _texts_of(value: object) -> list[object]:
    if isinstance(value, Mapping):
        return [f"{key}={item}" for key, item in value.items()]
    return list(value) if isinstance(value, list | tuple) else [value]


def _option_words(options: Options) -> list[str]:
    words = []
    for name, value in {"runtime": "eager", **options}.items():
        if name not in Options.__annotations__:
            raise TypeError(f"unknown option {name!r}: the options are {', '.join(Options.__annotations__)}")
        words += [f"--{name.replace('_', '-')}={text}" for text in _texts_of(value) if text is not None]
    return words


def _job_words(
    model: torch.nn.Module, inputs: Any, kwargs: Mapping[str, Any] | None, options: Options, folder: Path
) -> list[str | Path]:
    # Imported here, so that the command starts without torch.
    import torch

    from memcast._export import export_without_weights

    words = _option_words(options)
    if not isinstance(model, torch.nn.Module) or isinstance(model, torch.jit.ScriptModule):
        raise BadInputError(
            f"memcast: error: the model is a {type(model).__name__}, and not a plain nn.Module\n"
            "  For TorchScript or an exported program, save it and run the `memcast` command on the file."
        )
    name = re.sub(r"\W", "_", type(model).__name__)
    path = folder / f"{name}.pt2"
    dtype = options.get("dtype")
    shapes = export_without_weights(
        model,
        inputs if isinstance(inputs, tuple) else (inputs,),
        kwargs or {},
        training=options.get("mode") != "inference",
        dtype=getattr(torch, dtype, None) if isinstance(dtype, str) else dtype,
        path=path,
    )
    return [path, *words, *(f"--input-shape={shape}" for shape in shapes)]


def estimate(
    model: torch.nn.Module,
    example_inputs: Any = (),
    example_kwargs: Mapping[str, Any] | None = None,
    **options: Unpack[Options],
) -> Profile:
    """Predicts the memory of `model(*example_inputs, **example_kwargs)`. One input needs no tuple.

    Only shapes and dtypes are used, so the model and its inputs may be on the meta device.
    """
    with tempfile.TemporaryDirectory() as name:
        document, page = Path(name) / "profile.json", Path(name) / "page.html"
        job = _job_words(model, example_inputs, example_kwargs, options, Path(name))
        report = run(["estimate", *job, "--json", document, "--html", page]).stdout
        return Profile(document.read_text(encoding="utf-8"), report, page.read_text(encoding="utf-8"))


def assert_fits(
    model: torch.nn.Module,
    example_inputs: Any = (),
    example_kwargs: Mapping[str, Any] | None = None,
    *,
    margin: float = 0.1,
    allow_approximate: bool = False,
    **options: Unpack[Options],
) -> None:
    """Raises AssertionError, with the gate's report, unless the job fits with `margin` of the card left free.

    The margin is for other processes, and for what the rest of a training script keeps on the card.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    rules = [f"--headroom={100 * margin:f}%", *(["--allow-approximate"] if allow_approximate else [])]
    with tempfile.TemporaryDirectory() as name:
        done = run(["gate", *_job_words(model, example_inputs, example_kwargs, options, Path(name)), *rules])
    if done.returncode != 0:
        raise AssertionError(f"with a margin of {100 * margin:g}%:\n{done.stdout}")
