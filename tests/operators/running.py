"""What the null GPU's side of the test and the phantom's side share."""

import gc
import json
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
import torch.fx.experimental.symbolic_shapes  # Backward imports it, which each child would do anew.
from cases import Case

sys.path.append(str(Path(__file__).resolve().parents[1] / "releases"))
import spans

RELEASE = ".".join(torch.__version__.split(".")[:2])
RECORDED = Path(__file__).resolve().parent / "recorded"
OP_DB_RECORDING = RECORDED / "op_db.tsv.xz"
REJECTED = "rejected"
NOT_STOOD_IN = "not stood in"  # The call needs a library that the null GPU lacks.
SECONDS_FOR_AN_ENTRY = 300

Run = Callable[[], list[torch.Tensor]]


def prepare_case(case: Case) -> Run:
    """Makes the inputs. The result runs forward and backward."""
    inputs = {}
    for word in case.inputs.split():
        name, _, spec = word.partition("=")
        shape, _, dtype = spec.partition(":")
        sizes = [int(size) for size in shape.split("x")]
        tensor = torch.empty(sizes, dtype=getattr(torch, dtype or "float32"), device="cuda")
        inputs[name] = tensor.requires_grad_(tensor.is_floating_point())
    # In C++, TorchScript's `torch` is the aten namespace.
    *statements, result = case.expression.replace("torch.", "torch.ops.aten.").split("; ")
    source = "\n  ".join([f"def case({', '.join(inputs)}):", *statements, f"return {result}\n"])
    function = torch.jit.CompilationUnit(source).case

    def run() -> list[torch.Tensor]:
        with torch.jit.optimized_execution(False):
            output = function(*inputs.values())
        if output.requires_grad:
            output.backward(torch.empty(output.shape, dtype=output.dtype, device="cuda"))
        return [output]

    return run


def collect_garbage_now() -> None:
    """Python's collector would otherwise free an earlier call's tensors in the middle of a later one."""
    gc.disable()
    gc.collect(0)


def describe(events: Iterable[tuple[int, int]], results: Iterable[torch.Tensor] = ()) -> str:
    """Allocations (+bytes) and releases (-bytes), then the strides of each result that is not contiguous.

    An event is a block's identity and its signed size. Releases of older blocks are left out, since the backward
    thread may let go of the previous call's late. Strides decide which copies later operators make.
    """
    words = []
    made = set()
    for block, size in events:
        if size > 0:
            made.add(block)
        if block in made:
            words.append(f"{size:+}")
    strides = (
        f"@{number}:"
        + ",".join(str(stride) for size, stride in zip(result.shape, result.stride(), strict=True) if size > 1)
        for number, result in enumerate(results)
        if result.layout == torch.strided and not result.is_contiguous()
    )
    return " ".join([*words, *strides])


def last_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[-1]


def in_child(work: Callable[..., Any], *arguments: Any) -> Any:
    """The result of the work, or None if it crashed, as a call into a library that is not stood in for may."""
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            signal.alarm(SECONDS_FOR_AN_ENTRY)
            with os.fdopen(writing, "w") as pipe:
                json.dump(work(*arguments), pipe)
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        text = pipe.read()
    os.waitpid(child, 0)
    return json.loads(text) if text else None


def read_rows(table: Path) -> list[str]:
    return spans.read(table, RELEASE)


def write_rows(table: Path, rows: Iterable[str]) -> None:
    spans.write(table, RELEASE, rows)


def read_op_db_recording() -> dict[str, Any]:
    return {name: json.loads(calls) for name, calls in (row.split("\t") for row in read_rows(OP_DB_RECORDING))}
