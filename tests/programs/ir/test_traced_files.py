"""What tracing bakes into a file."""

import pytest
import torch
from torch import nn

MIB = 2**20
INFERENCE = ["--mode", "inference"]


def block():
    return nn.Sequential(nn.Linear(512, 512), nn.BatchNorm1d(512), nn.Dropout(0.1))


def traced(module, *shape):
    return torch.jit.trace(module, torch.zeros(shape), check_trace=False)


def test_without_a_shape_the_traced_one_is_used(memcast, save):
    profile = memcast.json("estimate", save(traced(block(), 4, 512)))
    assert profile["setup"]["inputs"][0]["shape"] == [4, 512]
    assert "traced with" in profile["warnings"][0]


class Shifted(nn.Module):
    def forward(self, x):
        return x + torch.arange(x.size(1), device=x.device)


def test_a_baked_in_cpu_is_taken_for_the_gpu_with_a_warning(memcast, save):
    profile = memcast.json("estimate", save(traced(Shifted(), 2, 8)), "--input-shape", "1x131072", *INFERENCE)
    assert profile["peak"]["allocated_bytes"] == MIB // 2 + MIB + MIB // 2  # The input, int64 places and the sum.
    assert profile["confidence"] == "exact"
    assert "test_traced_files.py" in profile["warnings"][0]
    assert "would fail on a GPU" in profile["warnings"][0]


class Wrapper(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, x):
        return self.inner(x)


@pytest.mark.parametrize(
    "finish", [lambda module: module, lambda module: module.train(), lambda module: Wrapper(module)]
)
def test_training_a_trace_of_eval_mode_is_approximate(finish, memcast, save):
    job = ["estimate", save(finish(traced(block().eval(), 4, 512))), "--input-shape", "64x512"]
    profile = memcast.json(*job)
    assert profile["confidence"] == "approximate"
    assert "in eval mode" in profile["assumptions"][0]["text"]
    assert memcast.json(*job, *INFERENCE)["confidence"] == "exact"


@pytest.mark.parametrize("make", [lambda: block().eval(), lambda: traced(block().train(), 4, 512)])
def test_a_script_of_eval_mode_or_a_trace_of_training_is_exact(make, memcast, save):
    assert memcast.json("estimate", save(make()), "--input-shape", "64x512")["confidence"] == "exact"


def test_a_baked_in_shape_or_dtype_that_conflicts_gives_both(memcast, save, zoo):
    path = save(traced(Reshaped(), 2, 16))
    error = memcast.refusal("estimate", path, "--input-shape", "8x16", *INFERENCE)
    assert "traced with 2x16:float32" in error
    assert "ran with x = 8x16:float32" in error
    error = memcast.refusal("estimate", zoo("llama_traced.pt"), "--input-shape", "2x16", "--dtype", "bfloat16")
    assert "weights in float32, and ran with" in error
    assert "weights in bfloat16" in error


class Reshaped(nn.Module):
    def forward(self, x):
        return x.view(4, 8)


class Skipping(nn.Linear):
    def forward(self, x):
        return super().forward(x) * torch.rand_like(x) if self.training else super().forward(x)


@pytest.mark.parametrize("finish", [lambda part: traced(Wrapper(part), 4, 8), lambda part: Wrapper(traced(part, 4, 8))])
def test_a_part_in_eval_mode_counts_though_it_left_no_dropout(finish, memcast, save):
    profile = memcast.json("estimate", save(finish(Skipping(8, 8).eval())), "--input-shape", "4x8")
    assert profile["confidence"] == "approximate"


class Recurrent(nn.Module):
    def forward(self, x):
        return sum(x[:, step] for step in range(x.size(1)))


class Cropped(nn.Module):
    def forward(self, x):
        return x[:, : int(x.size(1))] * 2


@pytest.mark.parametrize("model", [Recurrent, Cropped])
def test_a_size_that_tracing_unrolled_makes_other_sizes_approximate(model, memcast, save):
    job = ["estimate", save(traced(model(), 3, 5)), *INFERENCE, "--input-shape"]
    assert "exactly 5 items" in memcast.json(*job, "3x500")["assumptions"][0]["text"]
    wider = memcast.json(*job, "300x5")
    assert wider["confidence"] == "exact"
    assert "traced with 3x5:float32" in wider["warnings"][0]


class Casting(nn.Linear):
    def forward(self, x):
        return super().forward(x.half())


def test_an_input_has_the_dtype_that_it_was_traced_with(memcast, save):
    profile = memcast.json("estimate", save(traced(Casting(8, 8).half(), 4, 8)), "--input-shape", "64x8")
    assert profile["setup"]["inputs"][0]["dtype"] == "float32"
