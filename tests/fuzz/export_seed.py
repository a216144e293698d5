"""Writes the archive that the `exported` target alters. It has one of nearly all that the reader handles."""

import sys

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.norm, self.tied = nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Linear(8, 8)
        self.tied.weight, self.table = self.first.weight, torch.ones(8)

    def forward(self, x, batch, copies):
        y = self.norm(self.first(x)) * self.table * copies
        with torch.no_grad(), torch.autocast("cpu"):
            z = self.tied(y)[batch["ids"]]
        left, right = torch.cond(y.sum() > 0, torch.sin, torch.cos, (y,)).chunk(2, 1)
        return {"loss": left.max(1)[0].sum() * (x.size(0) // 2) + z.sum(), "rest": [right, None]}


size = torch.export.Dim("size", max=64)
inputs = (torch.ones(6, 8), {"ids": torch.zeros(13, dtype=torch.long)}, 3)
torch.export.save(
    torch.export.export(Model(), inputs, dynamic_shapes=[{0: size}, {"ids": {0: 2 * size + 1}}, None]), sys.argv[1]
)
