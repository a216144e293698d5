"""tests/cuda/test_advise.py runs the plans."""

import os

import pytest
import torch
from torch import nn

GIB = 2**30
DECODER = ["--input-shape", "16x1024:int64", "--input-shape", "16x1024:int64", "--gpu", "t4"]


def names(advice):
    return [change["name"] for change in advice["plan"]["changes"]]


class Block(nn.Module):
    """Both kinds keep as much for backward, and the wide product is many times the work."""

    def __init__(self, is_cheap):
        super().__init__()
        self.is_cheap, self.weight = is_cheap, nn.Parameter(torch.zeros(2048, 2048))

    def forward(self, x):
        x = x * self.weight[0] if self.is_cheap else x @ self.weight
        return x.exp().exp().exp().exp().exp() + 1


@pytest.fixture(scope="module")
def blocks(tmp_path_factory):
    path = tmp_path_factory.mktemp("advise") / "blocks.pt"
    torch.jit.script(nn.Sequential(*(Block(index % 2 == 1) for index in range(8)))).save(path)
    return [path, "--input-shape", "16384x2048", "--optimizer", "sgd"]  # Each activation takes 128 MiB.


def test_the_decoder_gets_onto_a_t4_with_its_whole_batch(memcast, zoo):
    advice = memcast.json("advise", zoo("decoder.pt"), *DECODER)
    assert not advice["as_given"]["fits"]
    assert advice["plan"]["fits"]
    assert advice["plan"]["setup"]["accumulate"] == 1

    profile = memcast.json(*advice["plan"]["command"][1:])
    assert profile["fits"]
    assert profile["peak"]["device_bytes"] == advice["plan"]["device_bytes"]


def test_the_advice_is_the_same_on_one_core(memcast, blocks):
    words = ("advise", *blocks, "--max-peak", "4GiB")
    assert memcast.under("taskset", "--cpu-list", min(os.sched_getaffinity(0))).json(*words) == memcast.json(*words)


def test_a_change_that_is_only_replayed_has_the_figure_of_its_own_run(memcast, zoo):
    job = (zoo("decoder.pt"), *DECODER)
    replayed = next(each for each in memcast.json("advise", *job)["alternatives"] if "--allocator" in each["options"])
    run = memcast.json("estimate", *job, *replayed["options"], "--usable-memory", "1TiB")
    assert replayed["reserved_bytes"] == run["peak"]["reserved_bytes"]


def test_a_tighter_budget_splits_the_batch_and_keeps_its_total(memcast, zoo):
    advice = memcast.json("advise", zoo("decoder.pt"), *DECODER, "--max-peak", "9GiB")
    setup = memcast.json(*advice["plan"]["command"][1:])["setup"]
    assert advice["plan"]["device_bytes"] <= 9 * GIB
    assert setup["accumulate"] > 1
    assert [each["shape"][0] * setup["accumulate"] for each in setup["inputs"]] == [16, 16]

    refused = memcast.json("advise", zoo("decoder.pt"), *DECODER, "--max-peak", "9GiB", "--without", "split", status=1)
    assert not refused["plan"]["fits"]  # Backward holds three tensors of 16 x 1024 x 50257 floats: 9.2 GiB.


def test_each_alternative_is_the_estimate_of_its_options(memcast, blocks):
    advice = memcast.json("advise", *blocks)
    assert names(advice) == []
    assert len(advice["alternatives"]) == 5
    for each in advice["alternatives"]:
        given = [blocks[0], *blocks[3:]] if "--input-shape" in each["options"] else blocks
        assert memcast.json("estimate", *given, *each["options"])["peak"]["device_bytes"] == each["device_bytes"]
    helps = [each["saved_bytes"] > 0 for each in advice["alternatives"]]
    assert helps == sorted(helps, reverse=True)


def test_the_cheapest_modules_are_checkpointed_first_and_no_more_than_needed(memcast, blocks):
    need = memcast.json("estimate", *blocks)["peak"]["device_bytes"]
    # A block forgets five activations, which is 640 MiB.
    budget = ["--max-peak", need - 1000 * 2**20, "--without", "precision"]
    assert memcast.json("advise", *blocks, *budget)["plan"]["setup"]["checkpoint"] == ["1", "3"]


def test_inference_gets_half_precision_or_a_smaller_batch(memcast, blocks):
    # The weights take 128 MiB, and the input and two results 128 MiB each. Either change leaves 256 or 320 MiB.
    job = [*blocks, "--mode", "inference", "--usable-memory", "380MiB", "--runtime", "script", "--keep-output=false"]
    assert names(memcast.json("advise", *job)) == ["weights in bfloat16"]
    assert names(memcast.json("advise", *job, "--without", "precision"))[-1].endswith("batches of 8192")


def test_the_report_leads_with_the_plan_and_gives_flags_and_code(memcast, blocks):
    report = memcast("advise", *blocks, "--max-peak", "4GiB", "--without", "precision").stdout
    assert report.startswith("Fits in 4.0 GiB on a100-80gb with ")
    for part in ("--checkpoint", "use_reentrant=False", "% more computation", "memcast estimate "):
        assert part in report
    assert memcast("advise", *blocks, "--max-peak", "1MiB", "--without", "split", status=1).stdout.startswith("No plan")
    assert "not a kind of change" in memcast.refusal("advise", *blocks, "--without", "magic")
