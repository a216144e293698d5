"""The model of the multi-GPU scripts."""

import torch
import torch.nn.functional as F
from torch import nn

VOCAB, WIDTH, HIDDEN, HEAD, LAYERS = 16384, 1024, 2816, 64, 6
BATCH, LENGTH = 2, 512


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.o = (nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(2))
        self.k, self.v = (nn.Linear(WIDTH, WIDTH // 4, bias=False) for _ in range(2))

    def forward(self, x):
        q, k, v = (layer(x).unflatten(2, (-1, HEAD)).transpose(1, 2) for layer in (self.q, self.k, self.v))
        angle = torch.outer(
            torch.arange(x.size(1), device=x.device), 1e4 ** -torch.linspace(0, 1, HEAD // 2, device=x.device)
        )
        cos, sin = angle.cos().repeat(1, 2).to(q.dtype), angle.sin().repeat(1, 2).to(q.dtype)
        q, k = (t * cos + torch.cat([-t[..., HEAD // 2 :], t[..., : HEAD // 2]], -1) * sin for t in (q, k))
        y = F.scaled_dot_product_attention(q, k.repeat_interleave(4, 1), v.repeat_interleave(4, 1), is_causal=True)
        return self.o(y.transpose(1, 2).flatten(2))


class FeedForward(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate, self.up = (nn.Linear(WIDTH, HIDDEN, bias=False) for _ in range(2))
        self.down = nn.Linear(HIDDEN, WIDTH, bias=False)

    def forward(self, x):
        return self.down(F.silu(self.gate(x)) * self.up(x))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm1, self.attention, self.norm2, self.mlp = (
            nn.RMSNorm(WIDTH),
            Attention(),
            nn.RMSNorm(WIDTH),
            FeedForward(),
        )

    def forward(self, x):
        x = x + self.attention(self.norm1(x))
        return x + self.mlp(self.norm2(x))


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(VOCAB, WIDTH)
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        self.norm = nn.RMSNorm(WIDTH)
        self.head = nn.Linear(WIDTH, VOCAB, bias=False)

    def forward(self, tokens):
        x = self.embed(tokens)
        for block in self.blocks:
            x = block(x)
        return self.head(self.norm(x))
