"""Writes the files of this folder. Run it here, under the PyTorch 1.x that they are to come from."""

import io
import zipfile

import torch
from torch import nn


def save(module, kind):
    """The debug records are left out, since they hold the paths of this machine."""
    whole = io.BytesIO()
    torch.jit.save(module, whole)
    name = "torch_{}.{}_{}.pt".format(*torch.__version__.split(".")[:2], kind)
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(name, "w") as target:
        for record in source.infolist():
            if not record.filename.endswith(".debug_pkl"):
                target.writestr(record, source.read(record))


torch.manual_seed(0)
model = nn.Sequential(nn.Linear(32, 64), nn.Dropout(0.1))
save(torch.jit.script(model), "scripted")
save(torch.jit.trace(model, torch.zeros(2, 32), check_trace=False), "traced")
