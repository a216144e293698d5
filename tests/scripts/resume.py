"""Resumes from the newest checkpoint, which it loads onto the GPU, and keeps only the two newest."""

from pathlib import Path

import torch
from torch import nn

torch.manual_seed(0)
folder = Path("checkpoints")
folder.mkdir(exist_ok=True)

model = nn.Sequential(nn.Linear(1024, 2048), nn.ReLU(), nn.Linear(2048, 1024)).cuda()
optimizer = torch.optim.Adam(model.parameters())
start, best = 0, float("inf")
if saved := sorted(folder.glob("epoch-*.pt")):
    checkpoint = torch.load(saved[-1], map_location="cuda")
    model.load_state_dict(checkpoint["model"])
    optimizer.load_state_dict(checkpoint["optimizer"])
    start = checkpoint["epoch"] + 1

for epoch in range(start, start + 3):
    loss = model(torch.randn(256, 1024).cuda()).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if loss.item() < best:
        best = loss.item()
        best_weights = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "epoch": epoch}, folder / "next.tmp")
    (folder / "next.tmp").rename(folder / f"epoch-{epoch:03}.pt")
    for old in sorted(folder.glob("epoch-*.pt"))[:-2]:
        old.unlink()
assert len(list(folder.iterdir())) == 2
