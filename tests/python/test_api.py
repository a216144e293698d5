import csv
import html
import json
import sys
from pathlib import Path

import pytest
import torch
from module_cases import CASES
from torch import nn
from torch.utils.checkpoint import checkpoint

from memcast import BadInputError, CannotTellError, advise, assert_fits, estimate, estimate_command, fit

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


with (Path(__file__).parents[1] / "reference/setups.tsv").open() as table:
    SETUPS = [case for case in csv.DictReader(table, delimiter="\t") if "--runtime eager" in case["options"]]


@pytest.mark.parametrize("case", SETUPS, ids=lambda case: case["name"])
def test_each_set_up_of_a_module_equals_plain_pytorch(case, root, monkeypatch):
    monkeypatch.syspath_prepend(root / "models")
    from zoo import SCRIPTED

    options, inputs = {"gpu": case["gpu"], "steps": 2}, []
    for flag in case["options"].split("--")[1:]:
        name, _, value = flag.strip().partition(" ")
        if name == "input-shape":
            shape, _, dtype = value.partition(":")
            inputs.append(
                torch.empty([*map(int, shape.split("x"))], dtype=getattr(torch, dtype or "float32"), device="meta")
            )
        else:
            options[name.replace("-", "_")] = value or True
    with torch.device("meta"):
        profile = estimate(SCRIPTED[case["model"]](), tuple(inputs), **options)
    recorded = json.loads((root / "tests/reference/setups.json").read_text())[case["name"]]
    assert (profile["phases"], profile.confidence) == (recorded["phases"], "exact")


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


@pytest.mark.parametrize("name", CASES)
def test_a_module_runs_as_it_does_in_python(name, root):
    make_model, make_inputs, options = CASES[name]
    with torch.device("meta"):
        inputs = make_inputs()
    profile = estimate(make_model(), inputs, steps=2, **options)
    expected = json.loads((root / "tests/python/module_cases.json").read_text())[name]
    assert (profile.peak_allocated_bytes if profile.fits else "out of memory") == expected


def test_a_custom_function_and_a_reentrant_checkpoint_keep_what_they_save():
    def kept(function):
        phases = estimate(Running(function), torch.zeros(512, 512, requires_grad=True), steps=1)["phases"]
        return phases[1]["end_allocated_bytes"]

    plain = kept(lambda self, x: self.layer(x).neg())
    assert kept(lambda self, x: Sign.apply(self.layer(x))) == plain + MIB
    assert kept(lambda self, x: checkpoint(lambda y: self.layer(y).sin().cos(), x, use_reentrant=True)) == plain


def test_a_compiled_module_is_approximate():
    profile = estimate(torch.compile(nn.Linear(512, 8), backend="eager"), torch.zeros(8, 512))
    assert (profile.confidence, "torch.compile" in profile["assumptions"][0]["text"]) == ("approximate", True)


def test_the_process_and_its_random_state_are_left_as_they_were():
    model, calls = nn.Sequential(nn.Linear(8, 8), nn.Dropout()), []
    model.register_forward_hook(lambda *_: calls.append(torch.rand(1)))
    model(torch.zeros(1, 8)).sum().backward()
    state, gradient = torch.get_rng_state(), model[0].weight.grad
    estimate(model, torch.zeros(4, 8))
    assert (len(calls), torch.cuda.is_available(), model[0].weight.grad is gradient) == (1, False, True)
    assert torch.equal(state, torch.get_rng_state())


def test_a_loss_function_and_any_optimizer_are_run():
    model, x = nn.Linear(512, 512, bias=False), torch.zeros(512, 512)
    for optimizer, states in (
        (torch.optim.RMSprop(model.parameters(), momentum=0.9, centered=True), 3),
        (torch.optim.Adamax, 2),
    ):
        profile = estimate(model, x, optimizer=optimizer, loss=lambda output: output.repeat(40, 1).square().sum())
        assert profile["curve"][-1]["model_bytes"] == (1 + 1 + states) * MIB
        assert [40 * 512, 512] in [tensor["shape"] for tensor in profile["peak_tensors"]]
    assert profile["setup"]["optimizer"] == "Adamax"


def test_a_whole_step_equals_the_same_step_from_the_options():
    model, x = mlp(), torch.zeros(8, 128)
    optimizer = torch.optim.Adam(model.parameters())

    def step(model, x):
        output = model(x)
        output.mean().backward()
        del output
        optimizer.step()
        optimizer.zero_grad()

    own, usual = estimate(model, x, step=step), estimate(model, x)
    assert own["peak"] == usual["peak"]
    assert [phase["phase"] for phase in own["phases"]] == [phase["phase"] for phase in usual["phases"]]
    assert not optimizer.state


def test_fit_and_advise_take_a_module():
    # A row of the input and one of the output take 2 MiB each.
    job = {"example_inputs": torch.empty(64, MIB // 2, device="meta"), "mode": "inference", "keep_output": False}
    answer = fit(nn.ReLU(), **job, usable_memory="200MiB", margin=0)
    assert (answer.largest, "B = 50" in answer._repr_html_()) == (50, True)
    advice = advise(nn.ReLU(), **job, usable_memory="200MiB", without=["precision"])
    assert (advice.fits, advice.changes[-1]["name"]) == (True, "2 batches of 32")


def test_assert_fits_holds_a_module_against_its_baseline(tmp_path):
    x, rules = torch.zeros(512, 512), {"baseline": tmp_path / "memory.json", "name": "net"}
    assert_fits(nn.Linear(512, 512), x, **rules, update_baseline=True)
    assert_fits(nn.Linear(512, 512), x, **rules)
    with pytest.raises(AssertionError, match="baseline"):
        assert_fits(nn.Linear(512, 600), x, **rules)
    assert_fits(nn.Linear(512, 600), x, **rules, max_growth=0.2)


def test_torchvision_s_operators_run():
    import torchvision

    pool = Running(lambda self, x: torchvision.ops.roi_align(x, [x.new_zeros(100, 4)], 32))
    profile = estimate(pool, torch.zeros(1, 8, 64, 64), mode="inference")
    assert [100, 8, 32, 32] in [tensor["shape"] for tensor in profile["peak_tensors"]]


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


def test_a_tensor_is_made_on_the_input_s_device():
    model = Running(lambda self, x: self.layer(x + torch.ones(1, device=x.device)))
    assert estimate(model, torch.zeros(8, 512))["warnings"] == []


def test_tied_weights_count_once():
    model = Running(lambda self, x: self.layer(x))
    model.alias = model.layer.weight
    profile = estimate(model, torch.zeros(8, 512))
    assert (profile.confidence, profile["curve"][0]["model_bytes"]) == ("exact", MIB)


def test_attention_whose_output_has_other_strides_on_the_gpu_runs():
    layer = nn.TransformerEncoderLayer(64, 2, 128, dropout=0, batch_first=True)
    assert estimate(layer, torch.zeros(2, 16, 64)).confidence == "exact"


class Deciding(nn.Module):
    def forward(self, x):
        return x.repeat(9) if x.sum() > 0 else -x


class Eigenvalues(nn.Module):
    def forward(self, x):
        return torch.linalg.eig(x)


def test_a_branch_on_a_value_takes_its_worse_side():
    profile = estimate(Deciding(), torch.zeros(MIB // 4), mode="inference")
    assert (profile.peak_allocated_bytes // MIB, profile.confidence) == (1 + 9, "upper_bound")
    assert profile["assumptions"][0]["source"].startswith("test_api.py:")


def test_errors_say_what_kind_they_are():
    with pytest.raises(BadInputError, match=r"RuntimeError at test_api.py:\d+: .*8x7"):
        estimate(Running(lambda self, x: self.layer(x)), torch.zeros(8, 7))
    with pytest.raises(BadInputError, match="has no CUDA"):
        estimate_command([sys.executable, "-c", "import torch"], gpu="t4")
    with pytest.raises(BadInputError, match="not a plain nn"):
        estimate(torch.jit.script(nn.ReLU()), torch.zeros(8))
    with pytest.raises(CannotTellError, match="no rule for the operator linalg_eig"):
        estimate(Eigenvalues(), torch.zeros(8, 8), mode="inference")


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
    assert confidence == "exact"
    assert int(weights) == 2 * 8_030_261_248 + 2 * 512  # And two buffers of rotary frequencies.
    assert int(used) < 2 * 10**9
