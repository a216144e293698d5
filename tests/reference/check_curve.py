"""Holds memcast's forward curve against hooks on the same models in eager PyTorch. It shares no code with memcast.

    tests/null-gpu/run python check_curve.py MEMCAST

Eager PyTorch may be higher, since a Python name keeps a tensor alive after its last use. Each difference must be
the size, within the tolerance, of tensors that only such names hold, and the names are printed.
"""

import inspect
import itertools
import json
import subprocess
import sys
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

import torch
from architectures import Decoder, TinyClassifier
from torch import Tensor, nn

TOLERANCE = 0.001
STEPS = 2
# The last figure is how many points must be equal to the byte. The decoder has 402, and the classifier 70.
CASES: dict[str, tuple[type[nn.Module], list[tuple[int, ...]], int]] = {
    "TinyClassifier": (TinyClassifier, [(8, 128), (8,)], 66),
    "Decoder": (Decoder, [(8, 1024), (8, 1024)], 402),
}


@dataclass
class Boundary:
    peak: int
    named: dict[int, tuple[str, int]]  # By address: the name and size of each storage that autograd has not saved.


def named_tensors(saved: set[int]) -> dict[int, tuple[str, int]]:
    """The intermediate tensors in the local variables and arguments of the module calls that are under way."""
    found = {}
    frame = inspect.currentframe()
    while frame:
        if isinstance(owner := frame.f_locals.get("self"), nn.Module):
            for name, value in frame.f_locals.items():
                for tensor in value if isinstance(value, tuple) else (value,):
                    if isinstance(tensor, Tensor) and tensor.is_cuda:
                        storage = tensor.untyped_storage()
                        if storage.data_ptr() not in saved:
                            size = -(-storage.nbytes() // 512) * 512
                            found.setdefault(storage.data_ptr(), (f"{type(owner).__name__}: {name}", size))
        frame = frame.f_back
    return found


def measure(model: nn.Module, shapes: list[tuple[int, ...]]) -> list[Boundary]:
    boundaries: list[Boundary] = []
    saved: set[int] = set()

    def read(*_: object) -> None:
        boundaries.append(Boundary(torch.cuda.max_memory_allocated(), named_tensors(saved)))
        torch.cuda.reset_peak_memory_stats()

    def note_saved(tensor: Tensor) -> Tensor:
        saved.add(tensor.untyped_storage().data_ptr())
        return tensor.detach()

    for module in model.modules():
        if not list(module.children()):
            module.register_forward_pre_hook(read)
            module.register_forward_hook(read)
    model.cuda()
    inputs = [torch.zeros(shape, dtype=torch.long, device="cuda") for shape in shapes]
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(STEPS):
        saved.clear()
        torch.cuda.reset_peak_memory_stats()
        with torch.autograd.graph.saved_tensors_hooks(note_saved, lambda tensor: tensor):
            loss = model(*inputs)
        read()
        loss.backward()
        del loss
        optimizer.step()
        model.zero_grad()
    return boundaries


def predict(memcast: str, model: nn.Module, shapes: list[tuple[int, ...]]) -> list[int]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.pt"
        torch.jit.save(torch.jit.script(model), path)
        options = [word for shape in shapes for word in ("--input-shape", "x".join(map(str, shape)))]
        profile = json.loads(subprocess.check_output([memcast, "estimate", str(path), *options, "--json", "-"]))
    return [point["peak_allocated_bytes"] for point in profile["curve"] if point["phase"] == "forward"]


def explain(difference: int, slack: float, candidates: dict[int, tuple[str, int]]) -> list[str] | None:
    """The fewest named tensors whose sizes sum to the difference."""
    for count in range(1, len(candidates) + 1):
        for chosen in itertools.combinations(candidates.values(), count):
            if abs(sum(size for _, size in chosen) - difference) <= slack:
                return [name for name, _ in chosen]
    return None


def check(memcast: str, name: str) -> bool:
    architecture, shapes, least_equal = CASES[name]
    predicted = predict(memcast, architecture(), shapes)
    measured = measure(architecture(), shapes)
    equal, unexplained, worst = 0, 0, 0.0
    keepers: set[str] = set()
    for index, (ours, theirs) in enumerate(zip(predicted, measured, strict=True)):
        difference = theirs.peak - ours
        worst = max(worst, abs(difference) / theirs.peak)
        if difference == 0:
            equal += 1
        elif names := explain(difference, TOLERANCE * theirs.peak, measured[index - 1].named | theirs.named):
            keepers.update(names)
        else:
            unexplained += 1
            print(f"{name}: point {index}: predicted {ours}, null GPU {theirs.peak}, named {theirs.named}")
    traced = len(predicted) - equal - unexplained
    print(f"{name}: {len(predicted)} forward points: {equal} equal, ", end="")
    print(f"{traced} traced to names {sorted(keepers)}, {unexplained} unexplained; worst {worst:.2%}")
    return unexplained == 0 and equal >= least_equal


def main() -> None:
    warnings.simplefilter("ignore")
    memcast, *names = sys.argv[1:]
    if names:
        sys.exit(not check(memcast, names[0]))
    # A process for each model, so that each starts with an empty allocator.
    failed = sum(subprocess.call([sys.executable, __file__, memcast, name]) != 0 for name in CASES)
    print(f"{len(CASES) - failed} passed, {failed} failed")
    sys.exit(failed)


if __name__ == "__main__":
    main()
