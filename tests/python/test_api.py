import html
import json
import sys

import pytest
import torch
from memcast import BadInputError, CannotTellError, assert_fits, estimate
from torch import nn
from torch.utils.checkpoint import checkpoint

MIB = 2**20


def mlp():
    """The zoo's."""
    return nn.Sequential(
        nn.Linear(128, 4096), nn.ReLU(), nn.Dropout(0.1), nn.Linear(4096, 4096), nn.GELU(), nn.Linear(4096, 10)
    )


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_module_gets_the_null_gpu_s_figures_and_is_left_as_it_was(device, root):
    expected = json.loads((root / "tests/reference/expected.json").read_text())["core/mlp"]
    with torch.device(device):
        model, example = mlp().eval(), torch.zeros(8, 128)
    weight = model[0].weight
    profile = estimate(model, example)
    assert profile["phases"] == expected["phases"]
    assert (profile.fits, profile.confidence) == (True, "exact")
    assert profile.peak_allocated_bytes == expected["peak"]["allocated_bytes"]
    assert model[0].weight is weight
    assert not model.training


def test_options_reach_the_command():
    profile = estimate(
        nn.Linear(512, 512, bias=False),
        torch.zeros(512, 512),
        gpu="RTX 4090",
        mode="inference",
        dtype=torch.bfloat16,
        autocast=None,
    )
    assert profile["setup"]["gpu"] == "rtx-4090"
    assert profile["phases"][0]["end_allocated_bytes"] == MIB // 2 + MIB // 2
    with pytest.raises(TypeError, match="unknown option 'gpus'"):
        estimate(nn.ReLU(), torch.zeros(1), gpus="t4")
    with pytest.raises(BadInputError, match="not a card"):
        estimate(nn.ReLU(), torch.zeros(1), gpu="abacus")


@pytest.mark.parametrize("name", ["inference-unet", "inference-resnet50"])
def test_tensors_live_as_long_as_python_keeps_them(name, root, monkeypatch):
    monkeypatch.syspath_prepend(root / "models")
    from zoo import SCRIPTED

    recorded = json.loads((root / "tests/reference/setups.json").read_text())[name]["peak"]["allocated_bytes"]
    with torch.device("meta"):
        model = SCRIPTED[name.removeprefix("inference-") + ".pt"]()
        example = torch.zeros((8, 3, 256, 256) if name.endswith("unet") else (32, 3, 224, 224))
    profile = estimate(model, example, mode="inference")
    assert (profile.peak_allocated_bytes, profile.confidence) == (recorded, "exact")
    assert estimate(model, example, mode="inference", runtime="script").peak_allocated_bytes <= recorded


def test_the_set_ups_are_keywords():
    options = {"checkpoint": ["0", "3"], "freeze": "5", "clip_gradients": True, "keep_gradients": False}
    setup = estimate(mlp(), torch.zeros(8, 128), **options)["setup"]
    assert [setup.get(name) for name in options] == [["0", "3"], ["5"], True, None]


class Adapted(nn.Module):
    def __init__(self):
        super().__init__()
        self.base, self.adapter = nn.Linear(512, 512, bias=False).requires_grad_(False), nn.Linear(512, 512, bias=False)
        self.table = torch.ones(512, 512)

    def forward(self, batch, *, scale):
        return self.base(batch["x"]) + scale * self.adapter(batch["x"] + self.table)


def test_frozen_weights_keywords_and_plain_tensors_carry_over():
    profile = estimate(Adapted(), {"x": torch.zeros(512, 512)}, {"scale": 0.5})
    assert profile["curve"][0]["category_bytes"] == {"parameters": 2 * MIB, "constants": MIB, "inputs": MIB}
    assert profile["curve"][-1]["model_bytes"] == (2 + 3) * MIB  # One gradient, and its two moments.


class Running(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.layer = function, nn.Linear(512, 512, bias=False)

    def forward(self, x):
        return self.function(self, x)


class Sign(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x.sign()

    @staticmethod
    def backward(context, gradient):
        return gradient


def keeping(self, x):
    self.last = self.layer(x)
    return self.last + 1


def hooked():
    model = Running(lambda self, x: self.layer(x))
    model.layer.register_forward_hook(lambda module, inputs, output: None)
    return model


@pytest.mark.parametrize(
    ("make", "assumption"),
    [
        (lambda: Running(lambda self, x: self.layer(Sign.apply(x))), "Sign saves nothing"),
        (lambda: Running(lambda self, x: checkpoint(self.layer, x, use_reentrant=False)), "checkpointing"),
        (lambda: Running(lambda self, x: checkpoint(self.layer, x, use_reentrant=True)), "checkpointing"),
        (lambda: Running(lambda self, x: self.layer(x.repeat(9, 1) if x.is_cuda else x)), "where is_cuda is true"),
        (lambda: Running(keeping), "assigns to attributes"),
        (hooked, "the hooks of layer"),
        (lambda: torch.compile(nn.Linear(512, 8), backend="eager"), "torch.compile"),
    ],
)
def test_what_export_drops_makes_the_estimate_approximate(make, assumption):
    profile = estimate(make(), torch.zeros(8, 512))
    assert profile.confidence == "approximate"
    assert assumption in profile["assumptions"][0]["text"]


def in_autocast(self, x):
    with torch.autocast("cuda", dtype=torch.bfloat16):
        return self.layer(x)


def test_a_model_s_own_cuda_autocast_applies():
    assert estimate(Running(in_autocast), torch.zeros(512, 512))["modules"][-1]["fwd_out_bytes"] == MIB // 2


def test_an_input_keeps_its_gradient_and_its_layout():
    frozen = nn.Linear(512, 512, bias=False).requires_grad_(False)
    assert (
        estimate(frozen, torch.zeros(512, 512, requires_grad=True), optimizer="none")["modules"][0]["fwd_out_bytes"]
        == MIB
    )
    # Flattening copies the transposed input, and would be a view of a contiguous one.
    assert estimate(nn.Flatten(0), torch.zeros(512, 512).t(), mode="inference").peak_allocated_bytes == 2 * MIB


def test_the_cpu_that_the_export_ran_on_is_no_warning():
    model = Running(lambda self, x: self.layer(x + torch.ones(1, device=x.device)))
    assert estimate(model, torch.zeros(8, 512))["warnings"] == []


def test_ties_are_known_though_nothing_reads_one_name():
    model = Running(lambda self, x: self.layer(x))
    model.alias = model.layer.weight
    profile = estimate(model, torch.zeros(8, 512))
    assert (profile.confidence, profile["curve"][0]["model_bytes"]) == ("exact", MIB)


def test_attention_whose_output_has_other_strides_on_the_gpu_runs():
    layer = nn.TransformerEncoderLayer(64, 2, 128, dropout=0, batch_first=True)
    assert estimate(layer, torch.zeros(2, 16, 64)).confidence == "exact"


class Deciding(nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x


class Spectrum(nn.Module):
    def forward(self, x):
        return torch.fft.rfft(x)


def test_errors_say_what_kind_they_are():
    with pytest.raises(BadInputError, match="cannot export the model"):
        estimate(Deciding(), torch.zeros(8))
    with pytest.raises(BadInputError, match="not a plain nn"):
        estimate(torch.jit.script(nn.ReLU()), torch.zeros(8))
    with pytest.raises(CannotTellError, match="no rule for the operator _fft_r2c"):
        estimate(Spectrum(), torch.zeros(8), mode="inference")


def test_a_profile_prints_saves_and_draws_itself(memcast, tmp_path):
    profile = estimate(nn.Linear(8, 8), torch.zeros(8, 8))
    profile.save(tmp_path / "a.json")
    profile.save(tmp_path / "a.html")
    assert memcast("report", tmp_path / "a.json").stdout == str(profile)
    assert repr(profile).startswith("<memcast.Profile: Fits on a100-80gb")
    frame = profile._repr_html_()
    assert frame.count("<") == 2
    assert html.unescape(frame.partition('srcdoc="')[2].partition('"')[0]) == (tmp_path / "a.html").read_text()


class Orthogonal(nn.Module):
    def forward(self, x):
        return torch.linalg.qr(x.view(-1, 1)).Q


def test_assert_fits_keeps_its_margin_and_doubts_an_approximate_figure():
    # The input and the output reserve 96 MiB each, which is 96% of 200 MiB.
    job = {
        "example_inputs": torch.empty(96 * MIB // 4, device="meta"),
        "mode": "inference",
        "usable_memory": "200MiB",
        "keep_output": False,
    }
    assert_fits(nn.ReLU(), **job, margin=0.04)
    with pytest.raises(AssertionError, match=r"(?s)margin of 10%.*192.0 MiB is 12.0 MiB over the 180.0 MiB"):
        assert_fits(nn.ReLU(), **job)
    with pytest.raises(AssertionError, match="approximate"):
        assert_fits(Orthogonal(), **job, margin=0)
    assert_fits(Orthogonal(), **job, margin=0, allow_approximate=True)


def test_a_llama_of_8_billion_parameters_is_sized_in_under_2_gb(root, program):
    script = """
import resource, memcast, torch, transformers
config = transformers.LlamaConfig(hidden_size=4096, intermediate_size=14336, num_hidden_layers=32,
                                  num_attention_heads=32, num_key_value_heads=8, vocab_size=128256)
with torch.device("meta"):
    model, ids = transformers.LlamaForCausalLM(config), torch.zeros(1, 2048, dtype=torch.long)
profile = memcast.estimate(model, (), {"input_ids": ids, "labels": ids}, dtype="bfloat16", gpu="h200")
used = sum(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)) * 1024
print(profile.confidence, profile["curve"][0]["model_bytes"], used)
"""
    confidence, weights, used = program(sys.executable)(
        "-c", script, env={"PYTHONPATH": str(root / "python")}
    ).stdout.split()
    assert confidence == "approximate"  # transformers runs otherwise while it is exported.
    assert int(weights) == 2 * 8_030_261_248 + 2 * 512  # And two buffers of rotary frequencies.
    assert int(used) < 2 * 10**9
