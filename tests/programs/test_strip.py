import pytest
import torch
from torch import nn

MIB = 2**20
INFERENCE = ["--mode", "inference"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("resnet50.pt", ["--input-shape", "8x3x224x224"]),
        ("resnet50_frozen.pt", ["--input-shape", "8x3x224x224", *INFERENCE]),
        ("tables.pt", ["--input-shape", "512x2048"]),
        ("gpt2_traced.pt", []),
    ],
)
def test_a_stripped_copy_is_small_and_gives_the_same_profile(name, options, memcast, zoo, tmp_path):
    memcast("strip", zoo(name), tmp_path / name)
    assert (tmp_path / name).stat().st_size < MIB
    assert memcast.json("estimate", tmp_path / name, *options) == memcast.json("estimate", zoo(name), *options)
    memcast("strip", tmp_path / name, tmp_path / "again")
    assert (
        memcast.json("estimate", tmp_path / "again", *options)["peak"]
        == memcast.json("estimate", zoo(name), *options)["peak"]
    )


class Chunked(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.rand(3 * 512, 512))

    def forward(self, x):
        first, second, third = self.weight.chunk(3)
        return x @ first @ second @ third


def test_stripping_keeps_views_of_one_frozen_weight_apart(memcast, save, tmp_path):
    memcast("strip", save(torch.jit.freeze(torch.jit.script(Chunked().eval()))), tmp_path / "small")
    assert (
        memcast.json("estimate", tmp_path / "small", "--input-shape", "8x512", *INFERENCE)["curve"][0]["model_bytes"]
        == 3 * MIB
    )


def test_stripping_leaves_no_weight_and_never_overwrites_the_model(memcast, save, tmp_path):
    model = nn.Linear(512, 512)
    path = save(model)
    memcast("strip", path, tmp_path / "small")
    assert model.bias.detach().numpy().tobytes()[:16] not in (tmp_path / "small").read_bytes()
    assert "would overwrite" in memcast.refusal("strip", path, path)
    assert "would overwrite" in memcast.refusal("strip", tmp_path / "small", path)
    (tmp_path / "cut").write_bytes((tmp_path / "small").read_bytes()[:-9])
    assert "cut short" in memcast.refusal("inspect", tmp_path / "cut")


def test_a_stored_stripped_model_opens(memcast, root):
    profile = memcast.json("estimate", root / "tests/samples/stripped_v1.memcast", "--input-shape", "8x32")
    assert profile["curve"][0]["model_bytes"] == 64 * 32 * 4 + 512
