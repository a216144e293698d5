"""What a step is made of, and how many are run."""

import json

import pytest
import torch
from torch import Tensor, nn

MIB = 2**20
ROWS = ["--input-shape", "65536x256"]  # 64 MiB of float32.
INFERENCE = ["--mode", "inference"]


def test_steps_run_until_the_figures_have_settled(memcast, zoo):
    job = ["estimate", zoo("decoder_7b.pt"), *["--input-shape", "2x1024:int64"] * 2, "--optimizer", "adamw"]
    job += ["--usable-memory", "200GiB"]
    settled, two, many = (memcast.json(*job, *steps) for steps in ([], ["--steps", "2"], ["--steps", "7"]))
    assert settled["peak"] == many["peak"]
    assert settled["peak"]["reserved_bytes"] == two["peak"]["reserved_bytes"] + 250 * MIB  # Null GPU.
    assert (settled["setup"]["steps"], settled["setup"]["steps_given"]) == (3, False)


def test_a_baseline_of_two_steps_is_held_against_two_steps(memcast, zoo, tmp_path):
    job = ["gate", zoo("decoder_7b.pt"), *["--input-shape", "2x1024:int64"] * 2, "--optimizer", "adamw"]
    job += ["--usable-memory", "200GiB", "--metric", "reserved", "--baseline", tmp_path / "a.json"]
    memcast(*job, "--steps", "2", "--update-baseline")
    baseline = json.loads((tmp_path / "a.json").read_text())
    del baseline["jobs"]["decoder_7b.pt"]["setup"]["steps_given"]  # As the first release wrote it.
    (tmp_path / "a.json").write_text(json.dumps(baseline))
    assert [check["check"] for check in memcast.json(*job)["jobs"][0]["checks"]] == ["fit", "growth"]
    assert "set-up has changed" in memcast(*job, "--steps", "3", status=1).stdout


class RunningTotal(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.probe = nn.Linear(256, 256), nn.Linear(256, 256)
        self.register_buffer("total", torch.zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        y = self.layer(x)
        self.total = self.total + self.probe(y).softmax(-1).max(-1)[0].mean()
        return y


@torch.jit.script
class Cache:
    def __init__(self):
        self.seen: list[Tensor] = []

    def add(self, x: Tensor) -> None:
        self.seen.append(x * 2)


class Caching(nn.Module):
    def __init__(self):
        super().__init__()
        self.cache = Cache()

    def forward(self, x: Tensor) -> Tensor:
        self.cache.add(x)
        return x + 1


@pytest.mark.parametrize(
    ("module", "options", "keeper", "growth"),
    [
        (RunningTotal, [], "total", 2 * 64 * MIB + 65536 * 8),  # y, the softmax, and the places of its maxima.
        (Caching, INFERENCE, "cache", 64 * MIB),
    ],
)
def test_a_leak_is_named_and_passes_no_gate(module, options, keeper, growth, memcast, save):
    job = [save(module()), *ROWS, *options]
    profile = memcast.json("estimate", *job)
    assert profile["growth_bytes_per_step"] == growth
    assert any(f"the attribute {keeper} keeps" in each["text"] for each in profile["assumptions"])
    assert memcast("estimate", *job).stdout.startswith("Leaks on")
    assert "--steps" in memcast("gate", *job, "--allow-approximate", status=3).stdout
    for steps in (2, 20):
        assert "leaks" in memcast("gate", *job, "--steps", steps).stdout


@pytest.mark.parametrize("command", [["fit", "--input-shape", "Bx256"], ["advise", *ROWS]])
def test_a_leak_leaves_fit_and_advise_without_an_answer(command, memcast, save):
    job = [command[0], save(RunningTotal()), *command[1:], "--gpu", "t4"]
    report = memcast(*job, status=3).stdout
    assert report.startswith("Leaks")
    assert "mse_loss makes" not in report
    memcast(*job, "--steps", "3")


def test_a_leak_s_figure_is_the_null_gpu_s(memcast, save):
    assert (
        memcast.json("estimate", save(RunningTotal()), *ROWS, "--steps", "20")["peak"]["allocated_bytes"]
        == 2_961_710_080
    )


class Stateful(nn.Linear):
    def __init__(self):
        super().__init__(256, 256)
        self.register_buffer("state", torch.zeros(256))

    def forward(self, x: Tensor) -> Tensor:
        self.state = torch.tanh(x @ self.weight + self.state)
        return self.state


def test_a_stateful_model_points_to_inference(memcast, save):
    error = memcast.refusal("estimate", save(Stateful()), *ROWS)
    assert "--mode inference" in error
    assert "retain_graph" not in error
    assert memcast.json("estimate", save(Stateful()), *ROWS, *INFERENCE)["confidence"] == "exact"


class Losses(nn.Module):
    def __init__(self):
        super().__init__()
        self.classes, self.masks = nn.Linear(1024, 10), nn.Sequential(*(nn.Linear(1024, 1024) for _ in range(24)))

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        return {"loss_classes": self.classes(x).mean(), "loss_masks": self.masks(x).mean()}


class LossesAfterMetric(Losses):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return x.mean(), self.classes(x).mean(), self.masks(x).mean()


@pytest.mark.parametrize("module", [Losses, LossesAfterMetric])
@pytest.mark.parametrize("kind", ["scripted", "exported"])
def test_several_losses_are_trained_as_their_sum(kind, module, memcast, capture):
    profile = memcast.json("estimate", capture(kind, module(), torch.zeros(2, 1024)), "--input-shape", "64x1024")
    assert profile["peak"]["allocated_bytes"] == 522_365_440  # Null GPU.


class ScoresAndLoss(nn.Module):
    def __init__(self, is_loss_first):
        super().__init__()
        self.layer, self.is_loss_first = nn.Linear(256, 256), is_loss_first

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        scores = self.layer(x)
        loss = scores.log_softmax(-1).square().mean()
        return (loss, scores) if self.is_loss_first else (scores, loss)


def test_a_loss_after_its_scores_is_trained_as_one_before_them(memcast, save):
    first, second = (memcast.json("estimate", save(ScoresAndLoss(order)), *ROWS) for order in (True, False))
    assert first["phases"] == second["phases"]


class PenalisedCritic(nn.Module):
    def __init__(self):
        super().__init__()
        first = [nn.Conv2d(3, 48, 3, 2, 1), nn.BatchNorm2d(48), nn.LeakyReLU(0.1)]
        self.body = nn.Sequential(*first, nn.Conv2d(48, 96, 3, 2, 1), nn.Softplus(), nn.Conv2d(96, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        images = images.detach().requires_grad_(True)
        score = self.body(images)
        slope = torch.autograd.grad([score.sum()], [images], create_graph=True)[0]
        assert slope is not None
        return score.mean() + slope.square().mean()


def test_a_gradient_penalty_runs_in_the_order_of_cuda_s_backward_thread(memcast, save):
    profile = memcast.json("estimate", save(PenalisedCritic()), "--input-shape", "64x3x128x128")
    assert profile["peak"]["allocated_bytes"] == 793_265_152  # Null GPU.


def test_a_sparse_embedding_trains_with_sgd(memcast, save):
    model = nn.Sequential(nn.Embedding(100_000, 64, sparse=True), nn.Linear(64, 1))
    job = ["estimate", save(model), "--input-shape", "256x32:int64"]
    profile = memcast.json(*job, "--optimizer", "sgd")
    assert (profile["peak"]["allocated_bytes"], profile["confidence"]) == (46_967_808, "exact")  # Null GPU.
    assert "--optimizer sgd" in memcast.refusal(*job)
    # The momentum gains each step's rows, and their indices.
    assert memcast.json(*job, "--optimizer", "sgd-momentum")["growth_bytes_per_step"] == 256 * 32 * (64 * 4 + 8)


def test_eager_python_makes_no_flat_copy_of_recurrent_weights(memcast, save):
    job = ["estimate", save(nn.LSTM(1024, 1024, bias=False)), "--method", "forward__0", "--input-shape", "1x1x1024"]
    script, eager = (memcast.json(*job, *INFERENCE, "--runtime", each)["peak"] for each in ("script", "eager"))
    assert script["allocated_bytes"] - eager["allocated_bytes"] == 2 * 4 * 1024 * 1024 * 4
