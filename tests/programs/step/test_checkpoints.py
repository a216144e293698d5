"""What a checkpoint must keep and repeat. test_setups.py has whole models."""

import torch
from torch import nn

MIB = 1 << 20
JOB = ("--input-shape", "512x512", "--checkpoint", "block")  # One MiB.


class Unconditioned(nn.Module):
    def forward(self, x, context):
        return x.exp() + 1


class PassesContext(nn.Module):
    def __init__(self):
        super().__init__()
        self.block, self.shift = Unconditioned(), nn.Parameter(torch.zeros(1))

    def forward(self, x):
        return self.block(x + self.shift, x.repeat(8, 1))


def test_it_keeps_an_argument_that_the_call_never_reads(memcast, save):
    load, forward = memcast.json("estimate", save(PassesContext()), *JOB)["phases"][:2]
    assert forward["end_allocated_bytes"] - load["end_allocated_bytes"] == (1 + 8 + 1) * MIB + 512  # With the loss.


class Dropped(nn.Linear):
    def forward(self, x):
        for _ in range(8):
            if torch.rand([]) < 0.5:
                x = (x @ self.weight).exp()
        return x * self.bias


class Chosen(nn.Linear):
    def forward(self, x):
        return (x @ self.weight).relu() if x.sum() > 0 else (x.sin() * self.bias).tanh().exp()


class Twice(nn.Module):
    def __init__(self, block):
        super().__init__()
        self.block = block

    def forward(self, x):
        x = x[x[:, 0] > 0]
        for _ in range(x.dim()):
            x = self.block(x)
        return x


def test_it_draws_and_branches_the_same_when_it_runs_again(memcast, save):
    for block, confidence in ((Dropped, "approximate"), (Chosen, "upper_bound")):
        profile = memcast.json("estimate", save(Twice(block(512, 512))), *JOB)
        assert profile["confidence"] == confidence
        assert not any("left out" in assumption["text"] for assumption in profile["assumptions"])


class Skips(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(*(nn.Sequential(nn.Linear(512, 512), nn.GELU(), nn.GELU()) for _ in range(8)))

    def forward(self, x):
        return self.blocks(x) if x.sum() > 0 else torch.zeros_like(x)


def test_advice_comes_from_the_worst_way_through_the_branches(memcast, save):
    advice = memcast.json("advise", save(Skips()), "--input-shape", "65536x512")
    assert any(each["name"].startswith("checkpointing") and each["saved_bytes"] > 0 for each in advice["alternatives"])
