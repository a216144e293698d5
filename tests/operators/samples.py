"""PyTorch's own operator samples (`op_db`), as they are and in the sizes, layouts and dtypes that they lack.

Samples are made on the CPU from a fixed seed, and only their sizes and strides go to the GPU. So the null GPU and the
phantom get the same calls.
"""

import sys
import unittest
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import prod
from typing import Any
from unittest import mock

import torch

# PyTorch's test helpers derive a class from this package's TestCase. The samples never use it.
sys.modules.setdefault("expecttest", unittest)
from torch.testing._internal.common_methods_invocations import op_db  # noqa: E402

LARGE = 6_000_000  # Elements. Enough for a reduction to be staged and a sort to leave one thread block.
MOST_GROWTH = 2003
VARIED_SAMPLES = 6  # For each entry.
VARIED_LAYER_SAMPLES = 16  # For each entry under torch.nn, which is what models are made of.
# These make a tensor or a launch for each row, so a large input would only repeat the same events.
ROW_BY_ROW = {"unbind", "unbind_copy", "split", "split_with_sizes", "unsafe_split", "addbmm", "nn.functional.bilinear"}

ENTRIES = {op.full_name: op for op in op_db}

# Random operators seed before each call, and seeding the devices too would take most of the test's time.
torch.manual_seed = torch.default_generator.manual_seed


def leaves(kind: type, tree: Any) -> list[Any]:
    if isinstance(tree, tuple | list | dict):
        return [leaf for part in (tree.values() if isinstance(tree, dict) else tree) for leaf in leaves(kind, part)]
    return [tree] if isinstance(tree, kind) else []


def map_leaves(kind: type, change: Callable[[Any], Any], tree: Any) -> Any:
    if type(tree) in (tuple, list):
        return type(tree)(map_leaves(kind, change, part) for part in tree)
    if type(tree) is dict:
        return {key: map_leaves(kind, change, part) for key, part in tree.items()}
    return change(tree) if isinstance(tree, kind) else tree


@dataclass(frozen=True)
class Blank:
    """A tensor without its values."""

    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype
    requires_grad: bool

    @staticmethod
    def of(tensor: torch.Tensor) -> "Blank":
        return Blank(tuple(tensor.shape), tensor.stride(), tensor.dtype, tensor.requires_grad)

    def ordered(self, order: list[int]) -> "Blank":
        """Dense, with the dimensions in this order from the outermost."""
        strides = {dim: prod(max(self.sizes[inner], 1) for inner in order[at + 1 :]) for at, dim in enumerate(order)}
        return replace(self, strides=tuple(strides[dim] for dim in sorted(order)))

    def resized(self, resize: Callable[[int], int]) -> "Blank":
        return replace(self, sizes=tuple(map(resize, self.sizes))).ordered(list(range(len(self.sizes))))

    def on_gpu(self) -> torch.Tensor:
        tensor = torch.empty_strided(self.sizes, self.strides, dtype=self.dtype, device="cuda")
        return tensor.requires_grad_(self.requires_grad)

    def __repr__(self) -> str:
        return f"{str(self.dtype).removeprefix('torch.')}{list(self.sizes)}@{list(self.strides)}"


Layout = Callable[[Blank], Blank]


def as_given(blank: Blank) -> Blank:
    return blank


def transposed(blank: Blank) -> Blank:
    """A vector has no transpose, and gets gaps instead."""
    *outer, rows, columns = [0, 0, *range(len(blank.sizes))]
    if len(blank.sizes) < 2:
        return replace(blank, strides=(2,) * len(blank.sizes))
    return blank.ordered([*outer[2:], columns, rows])


def channels_last(blank: Blank) -> Blank:
    return blank.ordered([0, *range(2, len(blank.sizes)), 1]) if len(blank.sizes) in (4, 5) else blank


def broadcast(blank: Blank) -> Blank:
    return replace(blank, strides=(0, *blank.strides[1:])) if blank.sizes else blank


@dataclass(frozen=True)
class Sample:
    op: Any
    arguments: Any  # The positional and the named ones, with a Blank for each tensor.
    gradient_layout: Layout = as_given

    def blanks(self) -> list[Blank]:
        return leaves(Blank, self.arguments)

    def mapped(self, change: Callable[[Blank], Blank]) -> "Sample":
        return replace(self, arguments=map_leaves(Blank, change, self.arguments))

    def in_layout(self, inputs: Layout, gradients: Layout) -> "Sample":
        return replace(self.mapped(inputs), gradient_layout=gradients)

    def in_dtype(self, dtype: torch.dtype) -> "Sample":
        def convert(blank: Blank) -> Blank:
            converted = replace(blank, dtype=dtype, requires_grad=blank.requires_grad and dtype.is_floating_point)
            return converted if blank.dtype == torch.float32 else blank

        return self.mapped(convert)

    def grown(self, sizes: set[int]) -> "Sample":
        """Multiplies these sizes wherever they occur, so that equal ones stay equal, by an odd number."""
        powers = [(prod(blank.sizes), sum(size in sizes for size in blank.sizes)) for blank in self.blanks()]
        factor = int(min([(LARGE / count) ** (1 / power) for count, power in powers if power] + [MOST_GROWTH])) | 1
        return self.mapped(lambda blank: blank.resized(lambda size: size * factor if size in sizes else size))

    def prepare(self) -> Callable[[], list[torch.Tensor]]:
        """Makes the inputs. The result runs forward and backward, and returns the outputs and the gradients."""
        arguments = map_leaves(Blank, Blank.on_gpu, self.arguments)

        def run() -> list[torch.Tensor]:
            outputs = tensors_in(self.op(*arguments[0], **arguments[1]))
            ends = [output for output in outputs if output.requires_grad]
            starts = [tensor for tensor in tensors_in(arguments) if tensor.requires_grad]
            if not ends or not starts:
                return outputs
            blanks = (Blank(tuple(end.shape), (), end.dtype, False).resized(int) for end in ends)
            gradients = [
                self.gradient_layout(blank).on_gpu().to(end.device) for blank, end in zip(blanks, ends, strict=True)
            ]
            return outputs + tensors_in(torch.autograd.grad(ends, starts, gradients, allow_unused=True))

        return run

    def __repr__(self) -> str:
        return f"{self.arguments}, gradient {self.gradient_layout.__name__}"


def tensors_in(tree: Any) -> list[torch.Tensor]:
    return leaves(torch.Tensor, tree)


def for_gpu(leaf: Any) -> Any:
    if isinstance(leaf, torch.Tensor):
        return Blank.of(leaf) if leaf.layout == torch.strided else leaf
    return "cuda" if isinstance(leaf, str | torch.device) and str(leaf) == "cpu" else leaf


def given_samples(name: str) -> list[Sample]:
    """In float32, or in the dtype that an entry without it is meant for."""
    op = ENTRIES[name]
    dtypes = op.supported_dtypes("cuda")
    preferred = (torch.float32, torch.int64, torch.float16, torch.complex64, torch.bool)
    dtype = next((dtype for dtype in preferred if dtype in dtypes), None)
    if dtype is None:
        return []
    torch.manual_seed(0)
    requires_grad = op.supports_autograd and dtype in op.supported_backward_dtypes("cuda")
    with mock.patch("torch.cuda.is_available", return_value=False):  # Or some entries add samples on one side only.
        samples = list(op.sample_inputs("cpu", dtype, requires_grad=requires_grad, set_seed=False))
    samples.sort(key=lambda given: given.kwargs.get("indexing", ""))  # meshgrid's come in the order of a set.
    return [Sample(op, map_leaves(object, for_gpu, ((given.input, *given.args), given.kwargs))) for given in samples]


def variants(sample: Sample, may_grow: bool) -> Iterator[Sample]:
    yield sample.in_layout(transposed, as_given)
    yield sample.in_layout(as_given, transposed)
    yield sample.in_layout(broadcast, broadcast)
    if any(len(blank.sizes) in (4, 5) for blank in sample.blanks()):
        yield sample.in_layout(channels_last, channels_last)
        yield sample.in_layout(channels_last, as_given)
    yield sample.in_dtype(torch.bfloat16)
    if may_grow:
        large = sample.grown({size for blank in sample.blanks() for size in blank.sizes} - {1})
        yield from (large, large.in_dtype(torch.float16), large.in_dtype(torch.int64))
        yield large.in_layout(transposed, transposed)
        # Where other arguments state sizes, it is mostly the batch that can still grow.
        yield sample.grown(set(sample.blanks()[0].sizes[:1]))


def varied_samples(name: str, given: list[Sample]) -> list[Sample]:
    """The variants of some samples, evenly spread over those that have more than single numbers."""
    counts = ([prod(blank.sizes) for blank in sample.blanks()] for sample in given)
    worthy = [
        sample for sample, count in zip(given, counts, strict=True) if count and min(count) > 0 and max(count) > 1
    ]
    wanted = min(len(worthy), VARIED_LAYER_SAMPLES if name.startswith("nn.") else VARIED_SAMPLES)
    chosen = (worthy[(2 * part + 1) * len(worthy) // (2 * wanted)] for part in range(wanted))
    return [variant for sample in chosen for variant in variants(sample, ENTRIES[name].name not in ROW_BY_ROW)]
