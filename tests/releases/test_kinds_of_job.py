"""Ranks, compiled jobs and Hugging Face configurations, which reach furthest into PyTorch."""

import functools
from pathlib import Path

import pytest
import spans

MIB = 1 << 20
# The embeddings, the last norm, and twelve blocks of four linear layers and two norms.
DECODER_WEIGHTS = 4 * ((50257 + 1024 + 2) * 768 + 12 * (12 * 768 * 768 + 9 * 768 + 4 * 768))

CHECKPOINT = """
import os, torch, torch.distributed.checkpoint as checkpoint
from torch.distributed.checkpoint.state_dict import get_state_dict
from torch.distributed.fsdp import fully_shard
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
torch.distributed.init_process_group("nccl")
model = fully_shard(torch.nn.Linear(1024, 1024, bias=False, device="cuda"))
optimizer = torch.optim.AdamW(model.parameters())
model(torch.zeros(8, 1024, device="cuda")).sum().backward()
optimizer.step()
checkpoint.save(dict(zip(("model", "optimizer"), get_state_dict(model, optimizer))), checkpoint_id="saved")
"""
LISTS = """
import torch, torch.distributed as dist
dist.init_process_group("nccl")
unused = dist.new_group()
dist.barrier()
own, *parts = (torch.empty(20 << 20, dtype=torch.uint8, device="cuda") for _ in range(3))
dist.all_gather(parts, own)
dist.reduce_scatter(own, parts)
"""
FUSED = """
import torch
x = torch.zeros(64 << 20, device="cuda")
torch.compile(lambda x: x.sin().cos().exp(), fullgraph=True)(x)
"""
CUDNN = """
import sys, torch
class Attend(torch.nn.Module):
    def forward(self, x):
        x = x.flatten(2).unflatten(2, (8, 128)).transpose(1, 2)
        return torch.nn.functional.scaled_dot_product_attention(x, x[:, :2], x[:, :2], enable_gqa=True)
model = torch.nn.Sequential(*(torch.nn.Conv2d(64, 64, 3, padding=1) for _ in range(2)), Attend()).bfloat16()
x = torch.zeros(4, 64, 32, 32, dtype=torch.bfloat16)
if sys.argv[1] == "save":
    torch.export.save(torch.export.export(model, (x,)), "layers.pt2")
else:
    model.cuda()(x.cuda()).mean().backward()
"""


@pytest.fixture
def estimate(ask):
    return functools.partial(ask, "estimate")


def peaks(profile):
    return "{allocated_bytes}\t{reserved_bytes}".format(**profile["peak"])


def categories(profile):
    return {share["category"]: share["bytes"] for share in profile["peak_by_category"]}


@pytest.mark.parametrize("ranks", ["alone", "1", pytest.param("16", marks=pytest.mark.cold)])
def test_the_manual_s_decoder_equals_its_recording(ranks, estimate, recorded, root):
    launcher = ["python"] if ranks == "alone" else ["torchrun", "--nproc-per-node", ranks]
    profile = estimate("--", *launcher, root / "examples/train_decoder.py")
    assert (peaks(profile["ranks"][0]), profile["confidence"]) == (recorded("ranks.tsv")[ranks], "exact")
    assert [rank["rank"] for rank in profile["ranks"]] == ([0, 15] if ranks == "16" else [0])


def test_the_manual_s_decoder_compiles(estimate, recorded, root):
    profile = estimate("--", "python", root / "examples/train_decoder.py", "--compile")
    assert (profile["steps_run"], profile["confidence"] != "approximate") == (3, True)
    assert categories(profile)["optimizer"] == pytest.approx(2 * DECODER_WEIGHTS, rel=0.02)
    # A block keeps about as much as in eager code, and the peak is in the loss, which is not compiled.
    eager = int(recorded("ranks.tsv")["alone"].split()[0])
    assert profile["peak"]["allocated_bytes"] == pytest.approx(eager, rel=0.05)


@pytest.mark.cold
def test_compiled_code_is_fused(estimate):
    # The input, one result, and the buffer with which the tuner clears the 40 MiB cache. Eager code has two results.
    assert estimate("--", "python", "-c", FUSED)["peak"]["allocated_bytes"] == (2 * 256 + 40) * MIB


def test_a_distributed_checkpoint_is_saved(estimate):
    Path("train.py").write_text(CHECKPOINT)
    profile = estimate("--allow-writes", "--", "torchrun", "--nproc-per-node=4", "train.py")
    assert (profile["confidence"], categories(profile)["shards"]) == ("exact", 4 * MIB // 4)
    assert Path("saved/.metadata").exists()


def test_nccl_takes_what_this_release_s_backend_does(estimate, release):
    Path("train.py").write_text(LISTS)
    peak = estimate("--rank", "0", "--", "torchrun", "--nproc-per-node=2", "train.py")["peak"]
    if spans.holds("2.15-", release):  # It keeps the barrier's buffer, and connects the group that is never used.
        expected = (3 * 20 * MIB + 512, 1_600_000_000 + 512 * MIB)
    else:  # It copies both parts into one tensor.
        expected = ((3 + 2) * 20 * MIB, 1_600_000_000)
    assert (peak["allocated_bytes"], peak["nccl_allowance_bytes"]) == expected


def test_a_repository_s_model_is_sharded(estimate, cache_repository):
    sizes = {"vocab_size": 4096, "hidden_size": 512, "intermediate_size": 1024, "num_hidden_layers": 2}
    cache_repository(Path("hub"), "some/model", {"model_type": "llama", "num_attention_heads": 8, **sizes})
    variables = {"HF_HUB_CACHE": str(Path("hub").resolve()), "HF_HUB_OFFLINE": "1"}
    profile = estimate("hf:some/model", "--input-shape", "1x128", "--fsdp", "8", env=variables)
    assert [(rank["rank"], rank["world_size"]) for rank in profile["ranks"]] == [(0, 8)]  # No shard is larger.
    assert profile["confidence"] != "approximate"
    # The embedding, the head, and two layers. An eighth of each of the five norms takes a whole block.
    assert categories(profile)["shards"] == 4 * 512 * (2 * 4096 + 2 * (4 * 512 + 3 * 1024)) // 8 + 5 * 512


@pytest.mark.usefixtures("with_workspaces")
def test_this_release_s_cudnn_answers_a_file_as_it_does_a_script(estimate, program):
    Path("job.py").write_text(CUDNN)
    of_script = estimate("--gpu", "h100", "--", "python", "job.py", "train")
    assert (of_script["confidence"], of_script["setup"]["workspaces"][:8]) == ("exact", "cuDNN 9.")
    program("python")("job.py", "save")
    of_file = estimate("layers.pt2", "--gpu", "h100")
    scratch = [
        [(each["fwd_scratch_bytes"], each["bwd_tmp_bytes"]) for each in profile["modules"] if each["module"]]
        for profile in (of_file, of_script)
    ]
    assert scratch[0] == scratch[1]


def test_a_sweep_names_a_card_that_this_release_cannot_drive(memcast, zoo, release):
    sweep = memcast.json("fit", zoo("mlp.pt"), "--input-shape", "Bx128", "--sweep", "B=8")
    assert list(sweep["skipped_cards"]) == (["v100-16gb", "v100-32gb"] if spans.holds("2.11-", release) else [])
    if spans.holds("2.11-", release):
        words = ("estimate", "--gpu", "v100-16gb", "--", "python", "-c", "import torch; torch.ones(1).cuda()")
        assert "no kernels for a card of compute capability 7.0" in memcast.refusal(*words, status=3)
