"""A mixture of eight experts, of which each token gets two. Experts that get no token are left out."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
EXPERTS, WIDTH, TOKENS = 8, 256, 4096


class Mixture(nn.Module):
    def __init__(self):
        super().__init__()
        self.router = nn.Linear(WIDTH, EXPERTS)
        self.experts = nn.ModuleList(
            nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)) for _ in range(EXPERTS)
        )

    def forward(self, x):
        weights, chosen = self.router(x).softmax(-1).topk(2)
        output = torch.zeros_like(x)
        for number, mask in enumerate(F.one_hot(chosen, EXPERTS).permute(2, 1, 0)):
            if not mask.any():
                continue
            slot, token = torch.where(mask)
            output.index_add_(0, token, self.experts[number](x[token]) * weights[token, slot, None])
        return output


model = Mixture().cuda()
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(3):
    model(torch.randn(TOKENS, WIDTH, device="cuda")).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
