"""Writes the files of this folder. Run it here, under the PyTorch that they are to come from."""

import io
import zipfile

import torch
from torch import nn

STEM = "torch_{}.{}_".format(*torch.__version__.split(".")[:2])
if hasattr(torch.jit, "script"):
    save_script, script, trace = torch.jit.save, torch.jit.script, torch.jit.trace
else:  # PyTorch 2.16 has only their private names.
    save_script, script, trace = torch.jit._serialization.save, torch.jit._script.script, torch.jit._trace.trace


def save(module, kind):
    """The debug records are left out, since they hold the paths of this machine."""
    whole = io.BytesIO()
    save_script(module, whole)
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(STEM + kind + ".pt", "w") as target:
        for record in source.infolist():
            if not record.filename.endswith(".debug_pkl"):
                target.writestr(record, source.read(record))


torch.manual_seed(0)
model = nn.Sequential(nn.Linear(32, 64), nn.Dropout(0.1))
save(script(model), "scripted")
save(trace(model, torch.zeros(2, 32), check_trace=False), "traced")
if hasattr(torch, "export"):
    program = torch.export.export(model, (torch.zeros(2, 32),), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # Likewise.
    torch.export.save(program, STEM + "exported.pt2")
