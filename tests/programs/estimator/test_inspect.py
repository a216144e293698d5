import shlex

import pytest
import spans
import torch
from torch import nn


@pytest.mark.parametrize(
    "name", ["demo.pt", "tiny_classifier.pt", "resnet50_frozen.pt", "encoder.pt", "bert_traced.pt"]
)
def test_inspect_ends_with_a_command_that_runs(name, memcast, zoo, tmp_path):
    (tmp_path / "it's $here").symlink_to(zoo(name))
    report = memcast("inspect", tmp_path / "it's $here", "--runtime", "script").stdout
    assert "Trial run exact" in " ".join(report.split())
    assert memcast(*shlex.split(report.splitlines()[-1])[1:]).stdout.startswith("Fits")


class Unknown(nn.Module):
    def forward(self, x, dim: int):
        return torch._add_relu(x.relu(), x, alpha=dim)


def test_inspect_names_the_operators_without_a_rule(memcast, save):
    report = " ".join(memcast("inspect", save(Unknown())).stdout.split())
    assert "Kind TorchScript, scripted" in report
    assert "Without a rule _add_relu" in report
    assert report.endswith("--input-shape x=SHAPE --input dim=VALUE")


def test_inspect_lists_the_kernels_by_how_well_they_are_known(root, memcast, zoo):
    def sections(*words):
        parts = memcast("inspect", "--operators", *words).stdout.split("\n\n")[:-1]
        return {part.partition(":")[0]: set(part.partition("\n")[2].split()) for part in parts}

    every = sections()
    checked = {row.strip('"') for row in spans.read(root / "estimator/file/phantom/checked_kernels.inc", "2.10")}
    assert every["Checked"] == checked
    assert {"nonzero", "_cudnn_rnn"} <= every["Bounded or by formula"]
    assert "_add_relu.Tensor" in every["Without a rule"]
    assert sum(map(len, every.values())) == len(set().union(*every.values()))

    of_job = sections(zoo("demo.pt"), "--input-shape", "8x128")
    assert list(of_job) == ["Checked"]
    assert "addmm.out" in of_job["Checked"]
    assert "cudnn_convolution" in checked - of_job["Checked"]
    assert "model is required" in memcast.refusal("inspect")


def test_inspect_falls_back_on_inference_for_what_cannot_be_trained(memcast, save):
    report = memcast("inspect", save(torch.jit.trace(nn.ReLU(), torch.zeros(2, 3)))).stdout
    assert report.endswith("--input-shape input=2x3:float32 --mode inference\n")


class Batched(nn.Module):
    def forward(self, batch: dict[str, torch.Tensor]):
        return batch["pixels"] + batch["meta.scale"]


def test_a_dictionary_s_keys_are_named(memcast, save):
    report = memcast("inspect", save(Batched())).stdout
    assert "with the keys pixels, meta.scale" in report
    assert """--input-shape batch.pixels=SHAPE --input-shape 'batch["meta.scale"]=SHAPE'""" in report
