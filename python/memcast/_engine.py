"""Python's side of estimator/module/python_model.cpp: it runs the model when the step asks. Only a fork calls this."""

import ctypes
import functools
import json
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
import torch.utils.checkpoint
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.utils import _pytree as pytree

from memcast import _phantom, _upload
from memcast._job import ModuleJob
from memcast_shared import patching
from memcast_shared.enums import Category, Phase

_PLUMBING = (
    str(Path(torch.__file__).parent),
    str(Path(__file__).parent),
    str(Path(patching.__file__).parent),
    "<frozen",
)


def _line_among(frames: list[traceback.FrameSummary]) -> str:
    own = [frame for frame in frames if not frame.filename.startswith(_PLUMBING)]
    return f"{Path(own[-1].filename).name}:{own[-1].lineno}" if own else ""


def _hidden_tensors(value: object, depth: int = 4) -> Iterator[Tensor]:
    """Those in plain objects, such as a cache of keys and values."""
    for leaf in pytree.tree_leaves(value):
        if isinstance(leaf, Tensor):
            yield leaf
        elif depth > 0 and hasattr(leaf, "__dict__") and not isinstance(leaf, type | nn.Module):
            yield from _hidden_tensors(vars(leaf), depth - 1)


def _print_of(value: object) -> object:
    if isinstance(value, bool | int | float | None):
        return value
    if isinstance(value, Tensor):
        return value.shape
    return len(value) if isinstance(value, list | dict | set | tuple) else None


class Engine:
    """Each public method answers the request of its name."""

    def __init__(self, job: ModuleJob, native: ctypes.CDLL) -> None:
        self._job, self._native, self._model = job, native, job.model
        self._paths = {id(module): path for path, module in job.model.named_modules()}
        self._modules = list(job.model.modules())
        self._numbers = {id(module): number for number, module in enumerate(self._modules)}
        self._uploader = _upload.Uploader(job.model)
        self._optimizers: list[Optimizer] = []  # Those that have stepped in this run.
        self._own_optimizer: Optimizer | None = None
        self._open_calls = self._open_backward_passes = 0
        native.memcast_give.argtypes = [ctypes.c_void_p, ctypes.c_int, ctypes.c_int, ctypes.c_char_p]
        _phantom.plug_in()
        self._watch_calls()
        self._watch_phases()

    def answer(self, request: bytes, details: bytes) -> None:
        try:
            given = json.loads(details)
            text, has_failed = getattr(self, request.decode())(*([] if given is None else [given])) or "", False
        except BaseException as error:  # Nothing may pass through the C++ that called.
            line = _line_among(traceback.extract_tb(error.__traceback__))
            text, has_failed = f"{type(error).__name__} at {line}: {error}".replace(" at :", ":"), True
        self._native.memcast_answer(text.encode(errors="backslashreplace"), has_failed)

    def describe(self) -> str:
        modules = [
            {
                "path": self._paths[id(each)],
                "type": type(each).__name__,
                "is_weighted": next(_upload.weights_in_order(each), None) is not None,
            }
            for each in self._modules
        ]
        return json.dumps({"modules": modules, **self._job.describe()})

    def load(self, options: dict[str, Any]) -> None:
        self._options, self._optimizers, self._own_optimizer = options, [], None
        _phantom.name_card(options["card"])
        torch.default_generator.manual_seed(0)
        self._uploader.upload(options["dtype"] and getattr(torch, options["dtype"]), options["channels_last"])
        if self._model.training != options["trains"]:  # Otherwise parts that were put in eval mode on purpose stay so.
            self._model.train(options["trains"])
        for path in options["checkpointed"]:
            module = self._model.get_submodule(path)
            module.forward = functools.partial(torch.utils.checkpoint.checkpoint, module.forward, use_reentrant=False)
        for number, module in enumerate(self._modules):
            for name, tensor in module._parameters.items():
                self._give(tensor, Category.PARAMETERS, number, name)
        for number, module in enumerate(self._modules):
            for name, constant in _upload.plain_tensors(module):
                self._give(constant, Category.CONSTANTS, number, name)

    def make_inputs(self, shapes: list[list[int]]) -> None:
        made = {}
        for (name, example), shape in zip(self._job.tensors(), shapes, strict=True):
            dtype = self._job.dtype_of(example, self._options["dtype"])
            tensor = _upload.empty_like(example, shape, dtype, self._options["channels_last"])
            made[id(example)] = tensor.requires_grad_(example.requires_grad)
            self._give(tensor, Category.INPUTS, -1, name)
        self._args, self._kwargs = pytree.tree_map_only(
            Tensor, lambda each: made[id(each)], (self._job.args, self._job.kwargs)
        )

    def changing_data(self) -> None:
        owners: dict[int, tuple[int, str]] = {}
        for number, module in enumerate(self._modules):
            owners |= {id(tensor): (number, name) for name, tensor in module._parameters.items()}
            for name, buffer in module._buffers.items():
                self._give(buffer, Category.BUFFERS, number, name)
        for parameter, state in (entry for optimizer in self._optimizers for entry in optimizer.state.items()):
            number, name = owners.get(id(parameter), (-1, "a parameter"))
            for key, value in state.items() if isinstance(state, Mapping) else ():
                for tensor in _hidden_tensors(value):
                    self._give(tensor, Category.OPTIMIZER, number, f"{key} of {name}")

    def forward(self) -> None:
        torch.autocast_increment_nesting()  # The step's autocast is outermost, and keeps its casts until it ends.
        try:
            output = self._model(*self._args, **self._kwargs)
            if self._job.loss and self._options["trains"]:
                self._give(self._job.loss(output), Category.ACTIVATIONS, -1, "loss")
        finally:
            torch.autocast_decrement_nesting()
        for leaf in pytree.tree_leaves(output):
            for tensor in _hidden_tensors(leaf):
                self._give(tensor, Category.ACTIVATIONS, -1, "output" if tensor is leaf else "hidden")

    def step_optimizer(self) -> None:
        if (given := self._job.optimizer) is not None:
            trained = [each for each in self._model.parameters() if each.requires_grad]
            self._own_optimizer = self._own_optimizer or (given if isinstance(given, Optimizer) else given(trained))
            self._own_optimizer.step()

    def run_step(self) -> None:
        if self._job.step:
            self._job.step(self._model, *self._args, **self._kwargs)

    def watch_attributes(self) -> None:
        self._prints = self._take_prints()

    def changed_attributes(self) -> str:
        return json.dumps([name for name, now in self._take_prints().items() if self._prints.get(name) != now])

    def running_line(self) -> str:
        return _line_among(traceback.extract_stack())

    def _take_prints(self) -> dict[str, object]:
        attributes = (
            (self._paths[id(each)], name, value) for each in self._modules for name, value in vars(each).items()
        )
        return {f"{path}.{name}".lstrip("."): _print_of(value) for path, name, value in attributes}

    def _give(self, tensor: Tensor | None, category: Category, module: int, name: str) -> None:
        if tensor is not None:
            self._native.memcast_give(tensor._cdata, category, module, name.encode(errors="backslashreplace"))

    def _turn_to(self, phase: Phase) -> None:
        if self._job.step and not (self._open_calls or self._open_backward_passes):
            self._native.memcast_turn_to(phase)

    def _watch_calls(self) -> None:
        # Hooks would do too, but some modules leave their fast path when they see any.
        @patching.around("torch.nn:Module._call_impl")
        def call(call_module: Callable[..., Any], module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            if id(module) not in self._numbers:
                return call_module(module, *args, **kwargs)
            self._turn_to(Phase.FORWARD)
            self._native.memcast_enter_module(self._numbers[id(module)])
            self._open_calls += 1
            try:
                return call_module(module, *args, **kwargs)
            finally:
                self._open_calls -= 1
                self._native.memcast_leave_module()

    def _watch_phases(self) -> None:
        @patching.around("torch.autograd:backward")
        def run_backward(backward: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
            self._turn_to(Phase.BACKWARD)
            self._open_backward_passes += 1
            try:
                backward(*args, **kwargs)
            finally:
                self._open_backward_passes -= 1

        @patching.around("torch.autograd:grad")
        def run_grad(grad: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            """On the thread that stands for autograd's own, as backward_thread.h explains."""
            outcome: list[Any] = []

            def work() -> None:
                try:
                    outcome.append(grad(*args, **kwargs))
                except BaseException as error:
                    outcome.append(error)

            self._native.memcast_run_inner_backward(ctypes.CFUNCTYPE(None)(work))
            args, kwargs = (), {}  # The callback is in a cycle, and must keep no tensor.
            if isinstance(outcome[0], BaseException):
                raise outcome.pop()
            return outcome.pop()

        def before_step(optimizer: Optimizer, *_: object) -> None:
            if optimizer not in self._optimizers:
                optimizer.state.clear()  # It is the host's, or an earlier run's.
                self._optimizers.append(optimizer)
            self._turn_to(Phase.OPTIMIZER)

        register_optimizer_step_pre_hook(before_step)
