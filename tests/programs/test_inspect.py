import shlex

import pytest
import torch
from torch import nn


@pytest.mark.parametrize(
    "name", ["demo.pt", "tiny_classifier.pt", "resnet50_frozen.pt", "encoder.pt", "bert_traced.pt"]
)
def test_inspect_ends_with_a_command_that_runs(name, memcast, zoo, tmp_path):
    (tmp_path / "it's $here").symlink_to(zoo(name))
    report = memcast("inspect", tmp_path / "it's $here").stdout
    assert "Trial run exact" in " ".join(report.split())
    assert memcast(*shlex.split(report.splitlines()[-1])[1:]).stdout.startswith("Fits")


class Histogram(nn.Module):
    def forward(self, x, bins: int):
        return torch.histc(x.relu(), bins)


def test_inspect_names_the_operators_without_a_rule(memcast, save):
    report = " ".join(memcast("inspect", save(Histogram())).stdout.split())
    assert "Kind TorchScript, scripted" in report
    assert "Operators histc relu Without a rule histc" in report
    assert report.endswith("--input-shape x=SHAPE --input bins=VALUE")


def test_inspect_falls_back_on_inference_for_what_cannot_be_trained(memcast, save):
    report = memcast("inspect", save(torch.jit.trace(nn.ReLU(), torch.zeros(2, 3)))).stdout
    assert report.endswith("--input-shape input=2x3:float32 --mode inference\n")
