"""vLLM itself on the null GPU. `make test-vllm` installs it, and runs these."""

import json
import os
import textwrap
from pathlib import Path

import pytest

from serving import models

GIB = 1 << 30
CARD = ("--gpu", "capability=8.0,multiprocessors=108,memory=20GiB,context=500MiB")
# A token has a key and a value in each of 2 layers, with 2 heads of 64 numbers of 2 bytes.
TOKEN = 2 * 2 * 2 * 64 * 2
# Two tables of 1024x256, and in each layer 256x(256+128+128+256) for attention and 3x256x512 for the MLP.
WEIGHTS = 2 * (2 * 1024 * 256 + 2 * (256 * 768 + 3 * 256 * 512))


@pytest.fixture(autouse=True)
def in_folder_of_models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(os.environ["VLLM_PYTHON"]).parent), os.environ["PATH"]]))


def serve(model="tiny", *options, length=4096, share=0.5):
    words = ["--max-model-len", length, "--gpu-memory-utilization", share, "--skip-tokenizer-init", *options]
    return ["--", "vllm", "serve", models.write(model, "."), *words]


def eager(model="tiny", *options, **sizes):
    return serve(model, "--enforce-eager", *options, **sizes)


def test_a_server_is_told_in_tokens_and_parts(memcast):
    report = memcast("estimate", *CARD, "--json", "profile.json", "--html", "page.html", *eager()).stdout
    profile = json.loads(Path("profile.json").read_text())
    serving = profile["serving"]
    assert report.startswith(f"Holds {serving['kv_tokens']:,} KV tokens")
    assert 9.5 * GIB < serving["kv_tokens"] * TOKEN <= serving["cache_bytes"] < 10 * GIB
    assert serving["max_concurrency"] == serving["kv_tokens"] / 4096
    assert WEIGHTS <= serving["weights_bytes"] < WEIGHTS + (32 << 20)  # With the table of rotations.
    assert serving["outside_bytes"] >= 500 << 20
    assert (serving["graphs_bytes"], profile["fits"], profile["confidence"]) == (0, True, "upper_bound")
    assert memcast("report", "profile.json").stdout == report
    assert "KV tokens" in Path("page.html").read_text()


def test_a_script_that_makes_an_llm_is_stopped_there(ask):
    Path("offline.py").write_text(
        textwrap.dedent(f"""
        from vllm import LLM
        LLM("{models.write("tiny", ".")}", skip_tokenizer_init=True, enforce_eager=True, gpu_memory_utilization=0.5)
        raise SystemExit(1)
        """)
    )
    assert 9.5 * GIB < ask("estimate", *CARD, "--", "python", "offline.py")["serving"]["kv_tokens"] * TOKEN < 10 * GIB


def test_a_script_that_may_use_the_gpu_after_vllm_passes_no_gate(memcast):
    make = f"LLM('{models.write('tiny', '.')}', skip_tokenizer_init=True, enforce_eager=True)"
    Path("both.py").write_text(f"import torch\nfrom vllm import LLM\n{make}\ntorch.empty(1 << 40, device='cuda')")
    assert "beside vLLM" in memcast("gate", *CARD, "--", "python", "both.py", status=3).stdout


def test_a_server_that_would_refuse_is_told_the_longest_length_and_starts_with_it(ask):
    refused = ask("estimate", "--gpu", "rtx-4090", *eager("qwen3-8b", length=40960, share=0.8))
    serving = refused["serving"]
    assert (refused["fits"], serving["kv_tokens"]) == (False, 0)
    # 80% of 23.5 GiB, less 15.3 GiB of weights, is 3.5 GiB. A token takes 36 x 2 x 8 x 128 x 2 bytes.
    assert 2 * GIB < serving["longest_length"] * 147456 < 3.5 * GIB
    assert ask("estimate", "--gpu", "rtx-4090", *eager("qwen3-8b", length=serving["longest_length"], share=0.8))["fits"]


def test_weights_that_are_larger_than_the_card_do_not_fit(memcast):
    report = memcast("gate", "--gpu", "rtx-3070", *eager("qwen3-8b", share=0.9), status=1).stdout
    assert "would not start" in report
    assert "15.3 GiB" in report


def test_two_cards_and_an_fp8_cache_each_halve_a_token(ask):
    serving = ask("estimate", "--gpu", "h100", *eager("tiny", "-tp", "2", "--kv-cache-dtype", "fp8"))["serving"]
    assert serving["cards"] == 2
    assert serving["kv_tokens"] * TOKEN / 4 == pytest.approx(serving["cache_bytes"], rel=0.001)
    assert serving["outside_bytes"] > 1_600_000_000


def test_cuda_graphs_are_captured_and_counted(ask):
    serving = ask("estimate", *CARD, *serve("tiny", "--max-num-seqs", "8"))["serving"]
    assert serving["graphs_bytes"] > 0


@pytest.mark.parametrize(
    ("model", "card", "replaced"),
    [
        ("tiny-awq", "h100", []),
        ("tiny-fp8", "l40s", []),
        ("tiny", "b200", ["FlashInfer's attention"]),
        ("tiny-experts", "a100-80gb", []),
        ("tiny-experts-fp8", "h100", ["DeepGEMM", "FlashInfer's experts"]),
    ],
)
def test_a_library_that_is_replaced_is_named_and_makes_the_estimate_approximate(ask, model, card, replaced):
    profile = ask("estimate", "--gpu", card, *eager(model))
    doubts = [each["text"] for each in profile["assumptions"] if each["confidence"] == "approximate"]
    assert [text.partition(" cannot run")[0] for text in doubts] == replaced
    assert profile["serving"]["kv_tokens"] > 0


def test_a_gate_fails_when_tokens_are_too_few_or_have_fallen(ask, memcast):
    rules = (*CARD, "--baseline", "baseline.json")
    memcast("gate", *rules, "--update-baseline", "--min-kv-tokens", 9 * GIB // TOKEN, *eager())
    job = eager()
    Path("tiny/config.json").write_text(json.dumps(models.CONFIGS["tiny"] | {"num_hidden_layers": 4}))
    checks = ask("gate", *rules, "--min-kv-tokens", 9 * GIB // TOKEN, *job, status=1)["jobs"][0]["checks"]
    assert {each["check"]: each["passed"] for each in checks} == {
        "fit": True,
        "kv_tokens": False,
        "kv_tokens_fall": False,
    }


def test_fit_finds_the_longest_length_for_the_requests(ask):
    answer = ask("fit", *CARD, "--requests", "1000", *eager(length="{B}"))
    assert 9.5 * GIB < answer["largest"] * 1000 * TOKEN < 10 * GIB


def test_fit_finds_the_fewest_cards_for_the_requests(ask):
    requests = 15 * GIB // (4096 * TOKEN)  # Each card has 10 GiB for them.
    assert ask("fit", *CARD, "--requests", requests, *eager("tiny", "-tp", "{N}"))["fewest"] == 2


def test_pipeline_parallelism_is_refused(memcast):
    assert "pipeline parallelism" in memcast.refusal("estimate", *eager("tiny", "-pp", "2"), status=3)
