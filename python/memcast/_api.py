from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from memcast._executable import run
from memcast._profile import Advice, Fit, Plan, Profile
from memcast._step_options import StepOptions

if TYPE_CHECKING:
    import subprocess

    import torch


class Options(StepOptions, total=False):
    """The job's options, as `memcast estimate --help` describes them."""

    gpu: str
    allocator: str | None
    cudnn: str | int | None
    usable_memory: int | str | None
    limit: Mapping[str, int | str]
    step: Callable[..., object] | None


def _flags(options: Mapping[str, object]) -> list[str]:
    words = []
    for name, value in options.items():
        if isinstance(value, Mapping):
            value = [f"{key}={item}" for key, item in value.items()]
        texts = value if isinstance(value, list | tuple) else [value]
        words += [f"--{name.replace('_', '-')}={text}" for text in texts if text is not None]
    return words


def _run(
    command: str,
    model: torch.nn.Module,
    inputs: Any,
    kwargs: Mapping[str, Any] | None,
    options: Options,
    more: Mapping[str, object],
    folder: Path,
) -> subprocess.CompletedProcess[str]:
    # Imported here, so that the command starts without torch.
    from memcast._fork import run_on_module
    from memcast._job import ModuleJob

    for name in options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unknown option {name!r}: the options are {', '.join(Options.__annotations__)}")
    plain: dict[str, Any] = dict(options)
    own = {name: plain.pop(name) for name in ("loss", "optimizer", "step") if not isinstance(plain.get(name, ""), str)}
    job = ModuleJob(model, inputs if isinstance(inputs, tuple) else (inputs,), dict(kwargs or {}), **own)
    if job.optimizer or job.step:
        plain["optimizer"] = "none"
    words = [command, job.name, *_flags({**plain, **more}), *job.shape_words(has_open_batch=command == "fit")]
    return run_on_module(job, words, folder)


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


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
        files = {"json": Path(name, "profile.json"), "html": Path(name, "page.html")}
        report = _run("estimate", model, example_inputs, example_kwargs, options, files, Path(name)).stdout
        return Profile(_read(files["json"]), report, _read(files["html"]))


def estimate_command(command: Sequence[str | os.PathLike[str]], **options: object) -> Profile:
    """Predicts the memory of a script, such as `["python", "train.py"]`. docs/reference/options.md has the options."""
    if isinstance(command, str):
        raise TypeError('give the command as a list of words: ["python", "train.py"]')
    with tempfile.TemporaryDirectory() as name:
        files = {"json": Path(name, "profile.json"), "html": Path(name, "page.html")}
        report = run(["estimate", *_flags({**options, **files}), "--", *map(str, command)]).stdout
        return Profile(_read(files["json"]), report, _read(files["html"]))


def plan(
    job: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    tries: Mapping[str, Iterable[object]] | None = None,
    **options: object,
) -> Plan:
    """Finds the layout that fits and wastes least.

    `job` is a Hugging Face model, or a command's words. `tries` has the values for each `{NAME}` among those.
    """
    subject = [os.fspath(job)] if isinstance(job, str | os.PathLike) else ["--", *map(str, job)]
    choices = {
        name: each if isinstance(each, str) else ",".join(map(str, each)) for name, each in (tries or {}).items()
    }
    with tempfile.TemporaryDirectory() as name:
        document = Path(name, "plan.json")
        report = run(["plan", *_flags({**options, "try": choices, "json": document}), *subject]).stdout
        return Plan(_read(document), report)


def fit(
    model: torch.nn.Module,
    example_inputs: Any = (),
    example_kwargs: Mapping[str, Any] | None = None,
    *,
    margin: float = 0.05,
    multiple_of: int = 1,
    **options: Unpack[Options],
) -> Fit:
    """Finds the largest batch that fits with `margin` of the card left free. The batch is the inputs' first size."""
    with tempfile.TemporaryDirectory() as name:
        document = Path(name, "fit.json")
        more = {"headroom": f"{100 * margin:f}%", "multiple_of": multiple_of, "json": document}
        report = _run("fit", model, example_inputs, example_kwargs, options, more, Path(name)).stdout
        return Fit(_read(document), report)


def advise(
    model: torch.nn.Module,
    example_inputs: Any = (),
    example_kwargs: Mapping[str, Any] | None = None,
    *,
    margin: float = 0.05,
    without: Iterable[str] = (),
    **options: Unpack[Options],
) -> Advice:
    """Finds the cheapest changes with which the job fits. `without` rules out kinds of change, such as "split"."""
    with tempfile.TemporaryDirectory() as name:
        document = Path(name, "advice.json")
        kinds = [without] if isinstance(without, str) else list(without)
        more = {"headroom": f"{100 * margin:f}%", "without": kinds, "json": document}
        report = _run("advise", model, example_inputs, example_kwargs, options, more, Path(name)).stdout
        return Advice(_read(document), report)


def assert_fits(
    model: torch.nn.Module,
    example_inputs: Any = (),
    example_kwargs: Mapping[str, Any] | None = None,
    *,
    margin: float = 0.1,
    allow_approximate: bool = False,
    baseline: str | os.PathLike[str] | None = None,
    name: str | None = None,
    max_growth: float = 0,
    update_baseline: bool = False,
    **options: Unpack[Options],
) -> None:
    """Raises AssertionError, with the gate's report, unless the job fits with `margin` of the card left free.

    The margin is for other processes, and for what the rest of a training script keeps on the card. With a baseline,
    the peak may also not have grown by more than the share `max_growth`.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    rules: dict[str, object] = {"headroom": f"{100 * margin:f}%", "allow_approximate": allow_approximate}
    if baseline is not None:
        rules |= {"baseline": os.fspath(baseline), "name": name, "max_growth": f"{100 * max_growth:f}%"}
    elif max_growth:
        raise TypeError("max_growth needs a baseline")
    with tempfile.TemporaryDirectory() as folder:
        done = _run(
            "gate",
            model,
            example_inputs,
            example_kwargs,
            options,
            rules | {"update_baseline": update_baseline},
            Path(folder),
        )
    if done.returncode != 0:
        raise AssertionError(f"with a margin of {100 * margin:g}%:\n{done.stdout}")
