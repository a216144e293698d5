import io
import json
import zipfile
from pathlib import Path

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


def all_that_is_in(stripped):
    """Its bytes, and those of each record once it is inflated."""
    _, header, contents = stripped.read_bytes().split(b"\n", 2)
    layout, extents = json.loads(header), io.BytesIO(contents)
    whole = bytearray(layout["size"])
    for offset, length in layout["extents"]:
        whole[offset : offset + length] = extents.read(length)
    with zipfile.ZipFile(io.BytesIO(whole)) as archive:
        packed = [record for record in archive.infolist() if record.compress_type != zipfile.ZIP_STORED]
        return contents + b"".join(archive.read(record) for record in packed)


def start_of(tensor):
    return tensor.detach().numpy().tobytes()[:16]


class Secrets(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(64, 64)
        self.register_buffer("quantized", torch.randint(-100, 100, (64,), dtype=torch.int8))
        self.register_buffer("packed", torch.randint(2**30, (8, 8), dtype=torch.int32))
        self.register_buffer("scales", torch.rand(64), persistent=False)
        self.register_buffer("order", torch.randperm(64))

    def forward(self, x):
        return self.layer(x)[:, self.order] * self.quantized * self.scales + self.packed.flatten()


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("kind", ["scripted", "traced", "exported"])
def test_a_stripped_copy_has_no_weight_input_extra_file_or_folder(kind, compression, memcast, capture, rezip, tmp_path):
    model, example = Secrets(), torch.rand(2, 64)
    path = rezip(capture(kind, model, example), compression=compression)
    with zipfile.ZipFile(path, "a", compression) as archive:
        archive.writestr("model/extra/token.txt", "an access token")
    memcast("strip", path, tmp_path / "small")
    left = all_that_is_in(tmp_path / "small")
    tensors = [example, model.layer.weight, model.layer.bias, model.quantized, model.packed, model.scales]
    folders = [Path(__file__).parent, Path(torch.__file__).parent.parent]
    secrets = [*map(start_of, tensors), b"access token", b"token.txt", *map(bytes, folders)]
    assert [secret for secret in secrets if secret in left] == []
    assert start_of(model.order) in left
    whole, stripped = (memcast.json("estimate", each, "--input-shape", "8x64") for each in (path, tmp_path / "small"))
    assert stripped | {"setup": None} == whole | {"setup": None}
    assert "test_strip.py:" in memcast.refusal("estimate", tmp_path / "small", "--input-shape", "8x64:int64")


def test_a_stripped_copy_has_no_quantized_weights(memcast, save, tmp_path):
    model = torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(32, 32)))
    memcast("strip", save(model), tmp_path / "small")
    left = all_that_is_in(tmp_path / "small")
    assert start_of(model[0].weight().int_repr()) not in left
    assert start_of(model[0].bias()) not in left


def test_a_deflated_frozen_model_keeps_its_constants_apart(memcast, save, rezip, tmp_path):
    path = rezip(save(torch.jit.freeze(torch.jit.script(Chunked().eval()))), compression=zipfile.ZIP_DEFLATED)
    memcast("strip", path, tmp_path / "small")
    profile = memcast.json("estimate", tmp_path / "small", "--input-shape", "8x512", *INFERENCE)
    assert profile["curve"][0]["model_bytes"] == 3 * MIB


@pytest.mark.parametrize("kind", ["traced", "exported"])
def test_weights_that_were_captured_as_constants_are_left_out(kind, memcast, capture, tmp_path):
    weight, bias = torch.rand(16, 16), torch.rand(16)

    class Wrapper(nn.Module):
        def forward(self, x):
            return nn.functional.linear(x, weight, bias)

    path = capture(kind, Wrapper(), torch.zeros(2, 16))
    memcast("strip", path, tmp_path / "small")
    assert start_of(weight) in path.read_bytes()
    assert not any(start_of(each) in all_that_is_in(tmp_path / "small") for each in (weight, bias))
    job = ["--input-shape", "8x16", *INFERENCE]
    assert memcast.json("estimate", tmp_path / "small", *job)["peak"] == memcast.json("estimate", path, *job)["peak"]


class SizedByScales(nn.Module):
    def __init__(self):
        super().__init__()
        self.scales = torch.full((16,), 64.0)

    def forward(self, x):
        return x.repeat(int(self.scales[3].item()), 1)


def test_a_value_that_was_left_out_is_not_read_as_zero(memcast, save, tmp_path):
    memcast("strip", path := save(SizedByScales()), tmp_path / "small")
    job = ["--input-shape", "1024x256", *INFERENCE]
    assert memcast.json("estimate", path, *job)["modules"][0]["fwd_out_bytes"] == 64 * MIB
    memcast("estimate", tmp_path / "small", *job, status=3)


def test_an_fx_model_s_folder_is_left_out(memcast, save, tmp_path):
    memcast("strip", save(torch.fx.symbolic_trace(Secrets())), tmp_path / "small")
    assert bytes(Path(__file__).parent) not in all_that_is_in(tmp_path / "small")
