"""Records what each case of cases.py allocates on the null GPU, into recorded/FAMILY.tsv.

Run it with the Python of the CUDA environment: `make record`.
"""

import json
import os
import subprocess
import sys
import warnings
from pathlib import Path

from cases import CARDS, FAMILIES, Case

HERE = Path(__file__).resolve().parent


def record(case: Case) -> str:
    """The allocations (+bytes) and releases (-bytes) of the case's forward and backward, or `rejected`."""
    import torch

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

    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.memory._record_memory_history(context=None, clear_history=True)
    try:
        with torch.jit.optimized_execution(False):
            output = function(*inputs.values())
        if output.requires_grad:
            output.backward(torch.empty(output.shape, dtype=output.dtype, device="cuda"))
    except (RuntimeError, IndexError, ValueError) as error:
        print(f"rejected: {case}: {str(error).strip().splitlines()[-1]}", file=sys.stderr)
        return "rejected"
    signs = {"alloc": "+", "free_requested": "-"}
    events = torch.cuda.memory._snapshot()["device_traces"][0]
    return " ".join(f"{signs[event['action']]}{event['size']}" for event in events if event["action"] in signs)


def cases_for(card: str) -> list[Case]:
    return [case for family in FAMILIES for case in family() if case.card == card]


def record_card(card: str) -> dict[Case, str]:
    """The null GPU is one card for the life of a process."""
    command = [str(HERE.parent / "null-gpu/run"), sys.executable, __file__, card]
    output = subprocess.check_output(command, env=os.environ | {"NULL_GPU_CARD": card})
    return dict(zip(cases_for(card), json.loads(output), strict=True))


def main() -> None:
    if len(sys.argv) > 1:
        warnings.simplefilter("ignore")
        print(json.dumps([record(case) for case in cases_for(sys.argv[1])]))
        return
    recorded = {case: events for card in CARDS for case, events in record_card(card).items()}
    for family in FAMILIES:
        rows = (
            f"{case.card}\t{case.inputs}\t{case.expression}\t{recorded[case]}\n" for case in dict.fromkeys(family())
        )
        (HERE / "recorded" / f"{family.__name__}.tsv").write_text("".join(rows))


if __name__ == "__main__":
    main()
