"""TorchScript files as users bring them. Expected bytes are the arithmetic beside them."""

import zipfile
from typing import NamedTuple

import pytest
import torch
from torch import Tensor, nn

MIB = 2**20
INFERENCE = ["--mode", "inference"]


def loaded_bytes(profile):
    return profile["phases"][0]["end_allocated_bytes"]


def test_a_file_is_known_by_its_bytes_under_any_name(memcast, save):
    profile = memcast.json("estimate", save(nn.Linear(512, 512), "mon modèle 層.onnx"), "--input-shape", "512x512")
    assert profile["setup"]["model"] == "mon modèle 層.onnx"
    assert loaded_bytes(profile) == MIB + 2048 + MIB


@pytest.mark.parametrize(
    "name",
    [f"torch_{release}_{kind}.pt" for release in ("1.4", "1.9", "2.16") for kind in ("scripted", "traced")]
    + ["torch_2.16_exported.pt2"],
)
def test_files_from_older_and_newer_releases_load(name, memcast, root):
    profile = memcast.json(
        "estimate", root / "tests/samples/models" / name, "--input-shape", "4096x32", "--optimizer", "none"
    )
    # The layer's 4096x64 floats, and Dropout's output with a byte of mask for each.
    assert [(row["fwd_out_bytes"], row["fwd_tmp_bytes"]) for row in profile["modules"]][-2:] == [
        (MIB, 0),
        (MIB, MIB // 4),
    ]
    assert profile["confidence"] == "exact"


def test_a_zip64_file_above_4_gib_loads_and_strips(memcast, save, tmp_path):
    with torch.device("meta"):
        model = nn.Sequential(nn.Linear(32768, 33792, bias=False), nn.Linear(33792, 8, bias=False))
    path = save(model.to_empty(device="cpu"))  # Its pages are never touched, so it takes little memory.
    try:
        assert path.stat().st_size > 2**32
        profile = memcast.json("estimate", path, "--input-shape", "1x32768")
        memcast("strip", path, tmp_path / "small")
    finally:
        path.unlink()
    assert profile["curve"][0]["model_bytes"] == (32768 + 8) * 33792 * 4
    assert memcast.json("estimate", tmp_path / "small", "--input-shape", "1x32768")["curve"] == profile["curve"]


def test_an_archive_that_was_zipped_again_loads(memcast, save, rezip):
    path = rezip(save(nn.Linear(512, 512, bias=False)), compression=zipfile.ZIP_DEFLATED)
    assert loaded_bytes(memcast.json("estimate", path, "--input-shape", "512x512")) == 2 * MIB


@pytest.mark.parametrize("kept", [[], ["training"]])
def test_a_frozen_file_s_constants_are_its_weights(kept, memcast, save):
    model = nn.Sequential(nn.Linear(512, 512, bias=False), nn.Linear(512, 512, bias=False))
    job = ["estimate", save(torch.jit.freeze(torch.jit.script(model.eval()), kept)), "--input-shape", "8x512"]
    profile = memcast.json(*job, *INFERENCE)
    assert profile["curve"][0]["model_bytes"] == 2 * MIB
    assert {"category": "parameters", "bytes": 2 * MIB} in profile["peak_by_category"]
    assert "it is frozen" in memcast.refusal(*job)
    assert "weights in float32, and --dtype asks for float16" in memcast.refusal(*job, *INFERENCE, "--dtype", "half")


class Holder(nn.Module):
    def __init__(self):
        super().__init__()
        self.plain, self.pair, self.row = torch.ones(512, 512), (torch.ones(512, 512), 1), [torch.rand(512, 512)]

    def forward(self, x):
        return x + self.plain + self.pair[0] + self.row[0]


@pytest.mark.parametrize("finish", [lambda module: module, torch.jit.freeze])
def test_tensors_in_attributes_and_containers_count(finish, memcast, save):
    model = Holder().eval()
    model.plain += 1
    profile = memcast.json("estimate", save(finish(torch.jit.script(model))), "--input-shape", "512x512", *INFERENCE)
    assert loaded_bytes(profile) == 4 * MIB


@torch.jit.script
class Cache:
    def __init__(self, table: Tensor):
        self.table = table


class Cached(nn.Module):
    def __init__(self):
        super().__init__()
        self.cache = Cache(torch.ones(512, 512))

    def forward(self, x):
        return x + self.cache.table


def test_a_tensor_in_an_object_counts(memcast, save):
    assert loaded_bytes(memcast.json("estimate", save(Cached()), "--input-shape", "512x512", *INFERENCE)) == 2 * MIB


class ByDevice(nn.Module):
    def forward(self, x):
        if x.device == torch.device("cpu"):
            return x
        return x.repeat(2) + torch.zeros(1, device=torch.device("cpu"))


def test_a_comparison_with_the_cpu_takes_the_gpu_s_branch(memcast, save):
    profile = memcast.json("estimate", save(ByDevice()), "--input-shape", "131072", *INFERENCE)
    assert profile["modules"][0]["fwd_out_bytes"] == MIB


class Tripler(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.repeat(3)


def doubles_input(module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0].repeat(2)


def quintuples_output(module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return output.repeat(5)


def test_the_root_s_hooks_run(memcast, save):
    model = Tripler()
    model.register_forward_pre_hook(doubles_input)
    model.register_forward_hook(quintuples_output)
    profile = memcast.json("estimate", save(model), "--input-shape", "524288", *INFERENCE)
    assert profile["peak"]["allocated_bytes"] == (1 + 2 + 6 + 30) * 2 * MIB


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("scale", torch.ones(512, 512, requires_grad=True))

    def forward(self, x):
        return x * self.scale


def test_a_buffer_that_wants_a_gradient_gets_one(memcast, save):
    profile = memcast.json("estimate", save(Scaled()), "--input-shape", "512x512")
    assert profile["phases"][2]["end_allocated_bytes"] == 3 * MIB  # The input, the buffer and its gradient.


class Restored(nn.Module):
    def __init__(self):
        super().__init__()
        self.copies = 1

    @torch.jit.export
    def __getstate__(self):
        return torch.full([4096], 3), self.training

    @torch.jit.export
    def __setstate__(self, state: tuple[Tensor, bool]):
        self.copies = int(state[0].max())
        self.training = state[1]

    def forward(self, x):
        return x.repeat(self.copies)


def test_code_that_may_have_read_skipped_weights_is_approximate(memcast, save):
    assert memcast.json("estimate", save(Restored()), "--input-shape", "8", *INFERENCE)["confidence"] == "approximate"


class Picky(nn.Module):
    def forward(self, x):
        if x.dim() != 3:
            raise ValueError("three dimensions, please\nnot two")
        return x


def test_a_model_s_own_error_keeps_its_message(memcast, save):
    assert "three dimensions, please" in memcast.refusal("estimate", save(Picky()), "--input-shape", "8x8")


class Batch(NamedTuple):
    ids: Tensor
    weights: Tensor


class Batched(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(10, 8)

    def forward(self, batch: Batch):
        return self.table(batch.ids) * batch.weights


def test_a_named_tuple_binds_by_its_fields(memcast, save):
    profile = memcast.json(
        "estimate", save(Batched()), "--input-shape", "batch.weights=8", "--input-shape", "batch.ids=4"
    )
    assert [(each["name"], each["dtype"]) for each in profile["setup"]["inputs"]] == [
        ("batch.ids", "int64"),
        ("batch.weights", "float32"),
    ]
