import json
import os
import textwrap
from pathlib import Path

import pytest

PRELUDE = """\
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(256, 1024), nn.ReLU(), nn.Linear(1024, 256)).cuda()
optimizer = torch.optim.Adam(model.parameters())
def step(x):
    loss = model(x.cuda()).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss
"""
PRINT_PEAKS = """\
import json, runpy, sys, torch
sys.argv.pop(0)
kept = runpy.run_path(sys.argv[0], run_name="__main__")
print(json.dumps([torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()]))
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch, cuda_python):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def script(tmp_path):
    """Writes train.py, with a model, an optimizer and `step` in its first twelve lines. Gives the words that run it."""

    def write(body):
        (tmp_path / "train.py").write_text(PRELUDE + textwrap.dedent(body).lstrip("\n"))
        return ["--", "python", "train.py"]

    return write


@pytest.fixture
def example(root):
    return lambda name: ["--", "python", root / f"tests/scripts/{name}.py"]


@pytest.fixture
def bare(on_null_gpu, program):
    """PyTorch's own peaks, allocated and reserved, for a script on the bare null GPU."""
    python = on_null_gpu(program(Path(os.environ["WARM_PYTHON_FOLDER"], "python"), "-c", PRINT_PEAKS))
    return lambda _, __, *words, **options: json.loads(python(*words, **options).stdout.splitlines()[-1])


@pytest.fixture
def peaks():
    return lambda profile: [profile["peak"]["allocated_bytes"], profile["peak"]["reserved_bytes"]]


@pytest.fixture
def assumed():
    return lambda profile: {each["source"]: each["confidence"] for each in profile["assumptions"]}
