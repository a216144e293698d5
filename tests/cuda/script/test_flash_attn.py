"""Scripts that use flash_attn, or another package of kernels, on a machine that lacks it."""

import json
import textwrap
from pathlib import Path

import pytest

MIB = 1 << 20
STOOD_IN = "flash_attn is not installed, so memcast stood in for it"

# Each case is what PyTorch's allocator gives out for a call, and for its backward pass, beyond the inputs.
CASES = """\
import json, torch, flash_attn as fa
from torch.nn.attention import SDPBackend, sdpa_kernel
torch.autograd.set_multithreading_enabled(False)  # Its own thread may keep one call's gradients into the next.
def taken(call, *shapes, trains=True):
    inputs = [torch.empty(shape, dtype=torch.bfloat16, device="cuda", requires_grad=trains) for shape in shapes]
    gradient = torch.empty_like(call(*inputs))
    torch.cuda.empty_cache()
    before = torch.cuda.memory_stats()["requested_bytes.all.current"]
    torch.cuda.reset_peak_memory_stats()
    output = call(*inputs)
    if trains:
        torch.autograd.grad(output, inputs, gradient)
    return torch.cuda.memory_stats()["requested_bytes.all.peak"] - before
def built_in(*inputs):
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        heads_first = (each.transpose(1, 2) for each in inputs)
        return torch.nn.functional.scaled_dot_product_attention(*heads_first, enable_gqa=True).transpose(1, 2)
ends = torch.tensor([0, 1000, 4096], dtype=torch.int32).cuda()
table = torch.zeros(1, 16, dtype=torch.int32).cuda()
dense = [((2, 1000, 16, 128), (2, 1000, 4, 128), True), ((1, 70, 4, 80), (1, 5000, 4, 80), False),
         ((2, 1, 32, 64), (2, 8192, 8, 64), False)]
json.dump({
    "dense": [[taken(call, q, k, k, trains=trains) for call in (fa.flash_attn_func, built_in)]
              for q, k, trains in dense],
    "rows": taken(lambda *qkv: fa.flash_attn_varlen_func(*qkv, ends, ends, 3096, 3096),
                  (4096, 16, 128), (4096, 4, 128), (4096, 4, 128)),
    "packed": taken(lambda qkv: fa.flash_attn_qkvpacked_func(qkv, deterministic=True), (2, 1024, 3, 16, 128)),
    "cached": taken(lambda *qkv: fa.flash_attn_with_kvcache(*qkv, block_table=table, num_splits=4),
                    (1, 1, 32, 128), (64, 256, 8, 128), (64, 256, 8, 128), trains=False),
}, open("taken.json", "w"))
"""

TRANSFORMERS = """\
import torch, transformers
config = transformers.LlamaConfig(vocab_size=256, hidden_size=256, intermediate_size=256, num_hidden_layers=1,
                                  num_attention_heads=4, num_key_value_heads=2)
model = transformers.AutoModelForCausalLM.from_config(
    config, attn_implementation="flash_attention_2", dtype=torch.bfloat16).cuda()
tokens = torch.randint(256, (2, 4096)).cuda()
mask = (torch.arange(4096) >= torch.tensor([[0], [1000]])).long().cuda()
positions = torch.cat([torch.arange(3000), torch.arange(1096)])[None].cuda()
for batch in ({}, {"attention_mask": mask}, {"input_ids": tokens[:1], "position_ids": positions}):
    model(**{"input_ids": tokens} | batch, use_cache=False).logits.sum().backward()
model.generate(tokens, attention_mask=mask, max_new_tokens=3, do_sample=False, pad_token_id=0)
"""

OPTIONAL = """\
import torch
try:
    from flash_attn import flash_attn_func as attend
except ImportError:
    attend = lambda q, k, v: q[0, :, 0] @ k[0, :, 0].T
try:
    import apex
except ImportError:
    pass
q = torch.empty(1, 8192, 8, 64, dtype=torch.bfloat16, device="cuda")
attend(q, q, q)
"""


@pytest.fixture
def job(tmp_path):
    def write(text):
        (tmp_path / "train.py").write_text(textwrap.dedent(text))
        return ["--", "python", "train.py"]

    return write


def is_stood_in_for(profile):
    return any(STOOD_IN in each["text"] for each in profile["assumptions"])


def test_the_stand_in_allocates_what_flash_attention_does(ask, job):
    ask("estimate", "--gpu", "a100-80gb", "--allow-writes", "--flash-attn-stand-in", "always", *job(CASES))
    taken = json.loads(Path("taken.json").read_text())
    # PyTorch has a copy of the same kernels. It allocates one more word of random state.
    assert [own + 8 for own, _ in taken["dense"]] == [built_in for _, built_in in taken["dense"]]
    # The output and the queries' gradient have 16 MiB each, and so have the two gradients by query head. Those of
    # the keys and values have 4 MiB each. The float sums have 128 more tokens for each of the two rows.
    assert taken["rows"] == 72 * MIB + 4096 * 16 * 4 + (4096 + 256) * 16 * (128 + 1) * 4 + 16
    # An output of 8 MiB and a gradient of 24. 108 multiprocessors for 32 heads make four sums of 16 MiB.
    assert taken["packed"] == (8 + 24 + 4 * 16) * MIB + 2 * (2 * 16 * 1024 * 4) + 16
    # For each of 32 heads: the output, its sum, and four parts of both in floats.
    assert taken["cached"] == 32 * (128 * 2 + 4 + 4 * (128 + 1) * 4)


@pytest.mark.cold
def test_transformers_trains_and_generates_with_it(ask, job):
    profile = ask("estimate", "--flash-attn-stand-in", "always", *job(TRANSFORMERS))
    assert is_stood_in_for(profile)
    assert profile["confidence"] != "approximate"
    assert profile["peak"]["allocated_bytes"] < 2 * 4 * 4096 * 4096 * 2  # One matrix of scores.


def test_a_script_that_can_do_without_it_does_and_the_report_says_so(ask, job):
    without = ask("estimate", *job(OPTIONAL))
    assert without["peak"]["allocated_bytes"] > 8192 * 8192 * 2
    assert not is_stood_in_for(without)
    flash, apex = without["warnings"]
    assert all(part in flash for part in ("train.py:3", "flash_attn is not installed", "--flash-attn-stand-in always"))
    assert all(part in apex for part in ("train.py:7", "apex is not installed"))

    with_it = ask("estimate", "--flash-attn-stand-in", "always", *job(OPTIONAL))
    assert is_stood_in_for(with_it)
    assert with_it["peak"]["allocated_bytes"] == 2 * 8 * MIB + 8 * 8192 * 4 + 512  # Input, output, sums and state.


def test_a_script_that_fails_without_it_gets_it_unless_it_is_turned_off_or_measured(ask, memcast, job, on_null_gpu):
    words = job("import torch, flash_attn\ntorch.ones(1).cuda()")
    assert is_stood_in_for(ask("estimate", *words))
    for run, options in (
        (memcast, ["estimate", "--flash-attn-stand-in", "never"]),
        (on_null_gpu(memcast), ["measure"]),
    ):
        assert "needs the module flash_attn, which is not installed" in run(*options, *words, status=2).stderr


def test_an_installed_one_is_left_alone(ask, job, tmp_path, monkeypatch):
    (tmp_path / "installed").mkdir()
    (tmp_path / "installed/flash_attn.py").write_text("SIZE = 1 << 20")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "installed"))
    words = job("import torch, flash_attn\ntorch.empty(flash_attn.SIZE, device='cuda')")
    profile = ask("estimate", "--flash-attn-stand-in", "always", *words)
    assert profile["peak"]["allocated_bytes"] == 4 * MIB
    assert profile["assumptions"] == []


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("import flash_attn.modules.mha", 3, "flash_attn.modules, which memcast's stand-in for flash_attn lacks"),
        ("import flash_attn; flash_attn.flash_attn_func(*[torch.ones(1, 8, 1, 8).cuda()] * 3)", 2, "needs float16"),
    ],
)
def test_what_cannot_run_is_named(memcast, job, line, status, words):
    options = ["--flash-attn-stand-in", "always", *job(f"import torch\n{line}")]
    assert words in memcast("estimate", *options, status=status).stderr
