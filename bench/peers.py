"""Prints a peer's estimate of a zoo model's training peak, in bytes: python peers.py TOOL MODEL SHAPE...

Each gets what suits it best on a machine with no GPU: the eager module, without real weights.
"""

import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

sys.path.append(str(Path(__file__).resolve().parents[1] / "models"))
from zoo import SCRIPTED, TRACED

STEPS = 2


def make_job(name: str, shapes: list[str]) -> tuple[nn.Module, list[Tensor]]:
    inputs = []
    for spec in shapes:
        shape, _, dtype = spec.partition(":")
        inputs.append(torch.zeros([int(size) for size in shape.split("x")], dtype=getattr(torch, dtype or "float32")))
    return (SCRIPTED | TRACED)[name](), inputs


def memtracker(name: str, shapes: list[str]) -> int:
    """The steps of record.py, on fake CPU tensors. Fake CUDA ones cannot run backward without a GPU."""
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.distributed._tools.mem_tracker import MemTracker

    with FakeTensorMode():
        model, inputs = make_job(name, shapes)
        optimizer = torch.optim.Adam(model.parameters(), foreach=True)  # The form that is the default on CUDA.
        tracker = MemTracker()
        tracker.track_external(model, optimizer, *inputs)
        with tracker:
            for _ in range(STEPS):
                output = model(*inputs)
                (output if output.dim() == 0 else output.mean()).backward()
                del output
                optimizer.step()
                optimizer.zero_grad()
                tracker.reset_mod_stats()
        return tracker.get_tracker_snapshot("peak")[torch.device("cpu")]["Total"]


def torchinfo(name: str, shapes: list[str]) -> int:
    """Its "estimated total size", which knows of no optimizer."""
    from torchinfo import summary

    with torch.device("meta"):
        model, inputs = make_job(name, shapes)
    found = summary(model, input_data=inputs, mode="train", verbose=0)
    return found.total_input + found.total_output_bytes + found.total_param_bytes


PEERS: dict[str, Callable[[str, list[str]], int]] = {"MemTracker": memtracker, "torchinfo": torchinfo}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(PEERS[sys.argv[1]](sys.argv[2], sys.argv[3:]))
