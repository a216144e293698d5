"""What the user did not state must not make a verdict pass."""

import json

import pytest
import torch
from torch import Tensor, nn
from torch.nn import functional

MIB = 2**20
ROWS = ["--input-shape", "65536x256"]  # 64 MiB of float32.
INFERENCE = ["--mode", "inference"]
TOKENS = ["--input-shape", "8x1024:int64"]
# Null GPU: the Python jobs that these files stand for.
LANGUAGE_HEAD_WITH_CROSS_ENTROPY = 6_925_208_064
NAMES_IN_PYTHON = 412_484_608


def below(truth):
    return ["--metric", "allocated", "--max-peak", truth * 95 // 100]


@pytest.fixture(scope="module")
def language_head(tmp_path_factory):
    path = tmp_path_factory.mktemp("head") / "head.pt"
    torch.jit.save(torch.jit.script(nn.Sequential(nn.Embedding(50257, 256), nn.Linear(256, 50257))), path)
    return path


class Names(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(256, 256)

    def forward(self, x: Tensor) -> Tensor:
        first = self.layer(x)
        second = functional.gelu(first)
        third = self.layer(second)
        fourth = functional.gelu(third)
        return self.layer(fourth)


class OneName(Names):
    def forward(self, x: Tensor) -> Tensor:
        y = self.layer(x)
        y = functional.gelu(y)
        y = self.layer(y)
        y = functional.gelu(y)
        return self.layer(y)


def test_a_gate_cannot_tell_without_the_loss(memcast, language_head):
    gate = ["gate", language_head, *TOKENS, *below(LANGUAGE_HEAD_WITH_CROSS_ENTROPY)]
    report = memcast(*gate, status=3).stdout
    assert "with --loss cross-entropy, allocated is 6.4 GiB and over the budget" in report
    assert "give --loss cross-entropy, or --loss mean" in report
    heavier = memcast.json(*gate, "--allow-approximate", status=3)["jobs"][0]["heavier"]
    assert heavier["peak"]["allocated_bytes"] == LANGUAGE_HEAD_WITH_CROSS_ENTROPY
    memcast(*gate, "--loss", "mean", "--keep-output=false")
    memcast(*gate, "--loss", "cross-entropy", status=1)
    memcast("gate", language_head, *TOKENS, "--max-peak", "12GiB")


def test_the_first_line_does_not_say_fits(memcast, language_head, tmp_path):
    job = ["estimate", language_head, *TOKENS, "--usable-memory", "6GiB"]
    report = memcast(*job, "--json", tmp_path / "a.json").stdout
    assert report.startswith("May not fit")
    assert "With --loss cross-entropy" in report
    assert memcast("report", tmp_path / "a.json").stdout == report
    stated = memcast.json(*job, "--loss", "mean", "--keep-output=false")
    assert stated["heavier"] is None
    assert json.loads((tmp_path / "a.json").read_text())["peak"] == stated["peak"]


def test_fit_gives_the_safe_size(memcast, language_head):
    job = ["fit", language_head, "--input-shape", "Bx1024:int64", "--gpu", "t4"]
    answer = memcast.json(*job)
    stated = [memcast.json(*job, *answer["heavier"][key])["largest"] for key in ("options", "light_options")]
    assert [answer["largest"], answer["largest_with_defaults"]] == stated
    assert answer["largest"] <= memcast.json(*job, "--loss", "cross-entropy")["largest"] < stated[1]
    assert f"With the defaults, B = {stated[1]} fits" in memcast(*job).stdout
    swept = memcast.json(*job, "--sweep", f"B={stated[0]},{stated[1]}")["trials"]
    assert [(trial["fits"], "t4" in trial["cards"]) for trial in swept] == [(True, True), (False, False)]


def test_advice_holds_for_the_heavier_loss(memcast, language_head):
    advice = memcast.json("advise", language_head, *TOKENS, "--max-peak", "6GiB")
    assert advice["plan"]["changes"]
    assert advice["plan"]["setup"]["loss"] == "cross-entropy"
    assert memcast.json(*advice["plan"]["command"][1:])["peak"]["device_bytes"] <= 6 * 2**30


@pytest.mark.parametrize("kind", ["scripted", "traced", "exported"])
def test_a_gate_cannot_tell_without_the_runtime(kind, memcast, capture):
    job = [capture(kind, Names().eval(), torch.zeros(2, 256)), *ROWS, *INFERENCE]
    gate = ["gate", *job, *below(NAMES_IN_PYTHON)]
    assert "--runtime eager" in memcast(*gate, status=3).stdout
    memcast(*gate, "--runtime", "script")
    assert memcast.json("estimate", *job, "--runtime", "eager")["peak"]["allocated_bytes"] == NAMES_IN_PYTHON


@pytest.mark.parametrize("kind", ["scripted", "exported"])
def test_a_name_that_is_bound_again_lets_go(kind, memcast, capture):
    job = [capture(kind, OneName().eval(), torch.zeros(2, 256)), *ROWS, *INFERENCE, "--runtime", "eager"]
    assert memcast.json("estimate", *job)["peak"]["allocated_bytes"] == NAMES_IN_PYTHON - 3 * 64 * MIB


def test_a_gate_cannot_tell_whether_the_output_is_kept(memcast, save):
    job = [save(nn.ReLU()), *ROWS, *INFERENCE]
    gate = ["gate", *job, "--metric", "allocated", "--max-peak", "150MiB"]  # Two tensors pass, and three do not.
    assert "give --keep-output, or --keep-output=false" in memcast(*gate, status=3).stdout
    memcast(*gate, "--keep-output=false")
    assert memcast.json("estimate", *job, "--keep-output")["peak"]["allocated_bytes"] == 3 * 64 * MIB


class TwoHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.small, self.large = nn.Linear(1024, 2), nn.Linear(1024, 16384, bias=False)  # 64 MiB.

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.small(x), self.large(x)


def test_a_gate_cannot_tell_whether_the_other_outputs_are_trained(memcast, save):
    gate = ["gate", save(TwoHeads()), "--input-shape", "1x1024", "--metric", "allocated", "--max-peak", "200MiB"]
    assert "--loss-of all" in memcast(*gate, status=3).stdout  # With a gradient and two moments, 256 MiB.
    memcast(*gate, "--loss-of", "first")


class Outputs(nn.Module):
    def __init__(self, arrange):
        super().__init__()
        self.words, self.head, self.arrange = nn.Embedding(1000, 256), nn.Linear(256, 50257), arrange

    def forward(self, ids):
        hidden = self.words(ids)
        return self.arrange(hidden, self.head(hidden))


@pytest.mark.parametrize(
    "arrange",
    [
        lambda hidden, logits: (hidden, logits),
        lambda hidden, logits: (hidden.mean(), logits),
        lambda hidden, logits: (logits.argmax(-1), logits, hidden.mean()),
        lambda hidden, logits: (logits, logits.mean()),
        lambda hidden, logits: (logits.mean(), logits),
    ],
)
def test_the_scores_may_be_any_output(arrange, memcast, capture):
    path = capture("traced", Outputs(arrange), torch.zeros(2, 4, dtype=torch.long))
    # Null GPU: a cross-entropy of these logits takes the job to 6,459 MiB.
    gate = ["gate", path, *TOKENS, "--usable-memory", "6GiB"]
    assert "--loss cross-entropy" in memcast(*gate, status=3).stdout
    memcast(*gate, "--loss", "cross-entropy", "--loss-of", "all", status=1)


def test_a_loss_operator_settles_the_loss(memcast, capture):
    model = Outputs(lambda hidden, logits: (functional.mse_loss(hidden, hidden.detach()), logits))
    memcast("gate", capture("traced", model, torch.zeros(2, 4, dtype=torch.long)), *TOKENS, "--usable-memory", "6GiB")


class EditsItsSecondOutput(nn.Linear):
    def forward(self, x):
        logits = functional.linear(x, self.weight)
        chances = logits.softmax(-1)
        chances[:, 0] = 0.0
        return logits, chances


def test_an_output_that_cannot_be_trained_is_no_heavier_choice(memcast, save):
    assert memcast.json("estimate", save(EditsItsSecondOutput(256, 256)), *ROWS)["confidence"] == "exact"


def test_a_baseline_without_allocator_settings_is_judged_under_the_environment_s(memcast, save, tmp_path):
    gate = ["gate", save(Names()), *ROWS, "--baseline", tmp_path / "baseline.json"]
    memcast(*gate, "--update-baseline")
    memcast(*gate, env={"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"})
    assert "set-up" in memcast(*gate, "--allocator", "expandable_segments:True", status=1).stdout
