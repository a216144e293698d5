"""What a script reads from the GPU."""

import pytest


def test_ids_masks_and_flags_are_true(memcast, example):
    memcast("estimate", *example("value_cases"), status=0)  # The script asserts each value.


def test_printing_is_no_assumption(ask, script):
    words = script("""
        total = 0
        for _ in range(3):
            loss = step(torch.randn(64, 256))
            total += loss.item()
            print(loss, f"{loss:.3f}", total, model(torch.randn(4, 256).cuda()).argmax(1).tolist())
    """)
    assert ask("estimate", *words)["confidence"] == "exact"


def test_accuracy_improves_and_a_range_is_not_empty(ask, script):
    words = script("""
        def accuracy():
            return (model(torch.zeros(999, 256).cuda()).argmax(1) == torch.ones(999).cuda()).float().mean().item()
        assert 0 < accuracy() < accuracy() < 1
        torch.histc(model(torch.zeros(9, 256).cuda()).detach())
    """)
    assert ask("estimate", *words)["confidence"] == "exact"


def test_a_true_mask_takes_what_its_rows_do(ask, script):
    words = script("""
        del model, optimizer
        rows = torch.empty(1000, 4096, device="cuda")
        kept = rows[torch.arange(1000, device="cuda") % 4 == 0]
        assert len(kept) == 250 and torch.arange(1000).cuda().remainder(7).unique().numel() == 7
    """)
    profile = ask("estimate", *words)
    assert profile["confidence"] == "exact"
    assert [tensor["shape"] for tensor in profile["peak_tensors"][:2]] == [[1000, 4096], [250, 4096]]


def test_a_made_up_mask_keeps_every_row(ask, script, assumed):
    words = script("""
        scores = model(torch.randn(1000, 256).cuda())
        assert len(scores[scores[:, 0] > 0.9]) == 1000
        assert len((torch.arange(1000).cuda() % 7)[scores[:, 1] > 0.9].unique()) == 7
    """)
    assert assumed(ask("estimate", *words)) == {"train.py:14": "upper_bound", "train.py:15": "upper_bound"}


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("if loss.item() > 5:\n    step(torch.randn(9000, 256))", 14),
        ("count = int(loss.item() * 1000)\nbuffer = torch.zeros(count, 4096, device='cuda')", 15),
        ("for _ in range(9):\n    if step(torch.randn(8, 256)) < 0.9:\n        break", 15),
        ("x = model(torch.randn(99, 256).cuda())\nchosen = x[x.argmax(1) == 3]", 15),
        ("def keep(score):\n    return torch.zeros(2**20).cuda() if score > 5 else None\nkeep(loss.item())", 15),
        ("x = torch.zeros(99, 256).cuda()\nsure = model(x)[:, 0].cpu() > 0.9\nstep(x[sure])", 16),
        ("bad = 0\nfor _ in range(9):\n    if loss.item() < 5:\n        bad += 1\n    if bad > 2:\n        break", 18),
    ],
    ids=["branch", "size", "early stop", "one class", "argument", "mask on the host", "patience"],
)
def test_a_made_up_value_that_may_hide_memory_passes_no_gate(body, line, ask, script, assumed):
    (job,) = ask("gate", *script("loss = step(torch.randn(64, 256))\n" + body), status=3)["jobs"]
    assert assumed(job)[f"train.py:{line}"] == "approximate"


def test_routing_gives_each_expert_a_token_and_two_of_them_the_rest(ask, example):
    profile = ask("estimate", *example("experts"))
    assert profile["confidence"] == "upper_bound"
    assert "routing takes its worst case" in profile["assumptions"][0]["text"]
    rows = sorted(row["fwd_out_bytes"] // 4096 for row in profile["modules"] if row["type"] == "GELU")
    assert rows == [2] * 6 + [4096 - 6] * 2  # Eight tokens take turns, and so two of them come to each expert.


def test_generation_runs_to_its_token_limit(memcast, script):
    words = script("""
        from transformers import GPT2Config, GPT2LMHeadModel
        config = GPT2Config(vocab_size=20, n_layer=1, n_embd=32, n_head=2, bos_token_id=0, eos_token_id=0)
        writer, prompt = GPT2LMHeadModel(config).cuda().eval(), torch.ones(1, 4, dtype=torch.long).cuda()
        for options in ({}, {"do_sample": True, "top_k": 5}, {"do_sample": True, "top_p": 0.9}, {"num_beams": 2}):
            assert writer.generate(prompt, max_new_tokens=60, **options).shape == (1, 64), options
    """)
    assert memcast("estimate", *words).stdout.startswith("Fits")


def test_a_recurrent_layer_follows_the_formula_of_files(ask, script, assumed):
    words = script("""
        layers = nn.LSTM(64, 128, num_layers=2, bidirectional=True).cuda()
        layers(torch.zeros(100, 32, 64).cuda())[0].sum().backward()
        nn.GRU(64, 128, 2, dropout=0.1).cuda()(torch.zeros(3, 2, 64).cuda())
        nn.LSTM(64, 128, proj_size=32).cuda()(torch.zeros(3, 2, 64).cuda())
    """)
    profile = ask("estimate", *words)
    states = 100 * 32 * 128 * 2 * 4
    assert [(6 * 2 - 1) * states] in [tensor["shape"] for tensor in profile["peak_tensors"]]
    assert assumed(profile) == {"train.py:14": "approximate"}


def test_a_fourier_transform_gets_the_allowance(ask, script, assumed):
    profile = ask("estimate", *script("torch.fft.fft(torch.zeros(256, 1031, dtype=torch.cfloat, device='cuda'))"))
    assert [8 * 256 * 1031 * 8] in [tensor["shape"] for tensor in profile["peak_tensors"]]  # 1031 is a prime.
    assert assumed(profile) == {"train.py:13": "upper_bound"}


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("torch.linalg.svd(torch.zeros(64, 64, device='cuda'))", "cusolverDnCreate"),
        ("import ctypes; ctypes.CDLL('libcudart.so.12').cudaDeviceSetLimit(0, 4096)", "cudaDeviceSetLimit"),
        ("with torch.cuda.graph(torch.cuda.CUDAGraph()): pass", "cudaStreamBeginCapture"),
    ],
)
def test_what_the_null_gpu_lacks_is_named(line, name, memcast, script):
    message = memcast.refusal("estimate", *script(line), status=3)
    assert name in message
    assert "train.py:13" in message
