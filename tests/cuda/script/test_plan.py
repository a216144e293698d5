"""`memcast plan`, and the work that it counts. Each expected figure is the arithmetic beside it."""

import json
import os
import shlex
from pathlib import Path

import pytest

import memcast as package

MIB = 1 << 20
A100 = 108 * 1410e6 * 2048  # Operations a second in half precision: 312 TFLOPS.
# Eight layers of 1024 by 1024, on ROWS rows.
BLOCKS = """
    import sys
    from torch.utils.checkpoint import checkpoint_sequential
    kind, rows = sys.argv[1], int(sys.argv[2])
    assert kind in ("none", "full"), "no such checkpointing"
    layers = [nn.Sequential(nn.Linear(1024, 1024, bias=False), nn.GELU()) for _ in range(8)]
    model = nn.Sequential(*layers).cuda().bfloat16()
    optimizer = torch.optim.SGD(model.parameters())
    for _ in range(3):
        x = torch.empty(rows, 1024, device="cuda", dtype=torch.bfloat16, requires_grad=True)
        y = checkpoint_sequential(model, 4, x, use_reentrant=False) if kind == "full" else model(x)
        y.sum().backward()
        optimizer.step()
    """
RANKS = """
import sys, torch, torch.distributed as dist
from torch import nn
dist.init_process_group("nccl")
model = nn.Linear(1024, 1024, bias=False, device="cuda", dtype=torch.bfloat16)
wrapped = nn.parallel.DistributedDataParallel(model) if sys.argv[1] == "data" else model
optimizer = torch.optim.SGD(model.parameters())
for _ in range(3):
    y = wrapped(torch.empty(4096, 1024, device="cuda", dtype=torch.bfloat16))
    if sys.argv[1] == "tensor":
        dist.all_reduce(y.detach())
    y.sum().backward()
    optimizer.step()
"""
LLAMA = {"model_type": "llama", "vocab_size": 2000, "hidden_size": 256, "intermediate_size": 1024, "dtype": "bfloat16"}
LLAMA |= {"num_hidden_layers": 8, "num_attention_heads": 4, "num_key_value_heads": 2}


def by_value(plan, name):
    return {layout["values"][name]: layout for layout in plan["layouts"]}


def test_layouts_are_ranked_by_their_arithmetic_and_a_refusal_is_a_row(ask, script):
    job = script(BLOCKS)
    plan = ask("plan", "--try", "AC=full,other,none", *job, "{AC}", "4096")
    assert (plan["kind"], list(by_value(plan, "AC"))) == ("plan", ["none", "full", "other"])
    none, full, other = plan["layouts"]
    layer = 2 * 4096 * 1024 * 1024
    assert (none["bound"]["forward_operations"], none["bound"]["operations"]) == (8 * layer, 3 * 8 * layer)
    assert none["bound"]["seconds"] == pytest.approx(3 * 8 * layer / A100)
    assert full["bound"]["operations"] == (3 * 8 + 6) * layer  # The last of four segments is not made again.
    assert (other["fits"], other["peak"]) == (False, None)
    assert "no such checkpointing" in other["rejection"]
    for layout in (none, full):
        assert layout["peak"] == ask(*shlex.split(layout["command"])[1:])["peak"]


def test_each_combination_gets_its_largest_batch(ask, script):
    job = script(BLOCKS.replace("int(sys.argv[2])", "4096 * int(sys.argv[2])"))
    room = ("--usable-memory", "500MiB")
    plan = by_value(ask("plan", *room, "--try", "AC=none,full", *job, "{AC}", "{B}"), "AC")
    assert int(plan["none"]["values"]["B"]) == ask("fit", *room, *job, "none", "{B}")["largest"]
    assert int(plan["full"]["values"]["B"]) > int(plan["none"]["values"]["B"])
    # It does more in a step, and for the same data it takes 30 products where the other takes 24.
    times = [plan[kind]["bound"]["seconds_for_same_data"] for kind in ("none", "full")]
    assert times[1] / times[0] == pytest.approx(30 / 24)


def test_a_layout_that_leaves_the_headroom_only_after_a_retry_says_so(memcast, script):
    job = script("""
        for size in (40, int(__import__("sys").argv[1])):
            torch.empty(size << 20, dtype=torch.uint8, device="cuda")
        """)
    # 95% of 110 MiB is 104.5. The second tensor does not fit into the cached 40, so 90 or 106 are reserved.
    rows = memcast("plan", "--usable-memory", "110MiB", "--try", "S=50,66", *job, "{S}").stderr
    assert "S=50: fits, " in rows
    assert "S=66: fits after cudaMalloc retries, " in rows


def test_a_plan_in_which_nothing_fits_fails(memcast, script):
    done = memcast("plan", "--usable-memory", "20MiB", "--try", "AC=none", *script(BLOCKS), "{AC}", "4096", status=1)
    assert done.stdout.startswith("No layout that was tried fits")
    assert done.stderr.startswith("AC=none: does not fit")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--try", "AC"], "--try does not take 'AC'"),
        (["--try", "TP=1,2"], "the command has no {TP}"),
        (["--try", "AC=a", "--try", "AC=b"], "AC is given twice"),
        (["--try", "AC=a", "--link-bandwidth", "450"], "too small"),
        ([], "nothing to try"),
    ],
)
def test_wrong_options_are_refused(memcast, script, words, cause):
    assert cause in memcast.refusal("plan", *words, *script(""), "{AC}")


def test_bytes_are_counted_within_and_between_machines_and_only_awaited_ones_add(ask):
    Path("ranks.py").write_text(RANKS)
    launch = ("--", "torchrun", "--nnodes", "2", "--nproc-per-node", "4", "ranks.py", "{KIND}")
    rates = ("--link-bandwidth", "100GB", "--network-bandwidth", "10GB/s")
    plan = by_value(ask("plan", *rates, "--rank", "0", "--try", "KIND=tensor,data", *launch), "KIND")
    # An all-reduce sends its tensor twice. Three of a card's four quarters go round its machine, and half of the last
    # one crosses to the other.
    for kind, size in (("data", 2 * MIB), ("tensor", 8 * MIB)):
        assert plan[kind]["bound"]["within_machine_seconds"] == pytest.approx(2 * size * 3 / 4 / 100e9)
        assert plan[kind]["bound"]["between_machines_seconds"] == pytest.approx(2 * size / 8 / 10e9)
    assert plan["data"]["bound"]["awaited_seconds"] == 0
    assert plan["tensor"]["bound"]["awaited_seconds"] == plan["tensor"]["bound"]["between_machines_seconds"]


def test_a_pipeline_is_idle_while_it_fills_and_drains(ask):
    Path("stages.py").write_text("""
import sys, torch, torch.distributed as dist
from torch.distributed.pipelining import PipelineStage, Schedule1F1B
dist.init_process_group("nccl")
rank, count = dist.get_rank(), int(sys.argv[1])
layer, x = torch.nn.Linear(64, 64).cuda(), torch.empty(4 * count, 64, device="cuda")
optimizer = torch.optim.SGD(layer.parameters())
schedule = Schedule1F1B(PipelineStage(layer, rank, 2, torch.device("cuda")), count, torch.nn.functional.mse_loss)
for _ in range(3):
    schedule.step(x) if rank == 0 else schedule.step(target=x)
    optimizer.step()
""")
    plan = ask("plan", "--try", "M=3,7", "--", "torchrun", "--nproc-per-node", "2", "stages.py", "{M}")
    assert [(each["values"]["M"], each["bound"]["idle_share"]) for each in plan["layouts"]] == [
        ("7", 1 / 8),
        ("3", 1 / 4),
    ]


@pytest.mark.parametrize(
    ("layer", "forward", "in_all"),
    [
        # 8x32x16x16 results of 3x3x16 weights each. The input and the weights each get a gradient.
        ("nn.Conv2d(16, 32, 3, 2, 1).cuda().half()", 2 * 8 * 32 * 16 * 16 * 144, 3),
        ("nn.ConvTranspose2d(16, 32, 2, 2).cuda().half()", 2 * 8 * 16 * 32 * 32 * 128, 3),
        # Two products of 32 by 32 by 32 in 8x16 heads, of which a causal mask needs half. Backward has five.
        ("lambda x: nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True)", 2 * 128 * 32**3, 3.5),
    ],
)
def test_convolutions_and_attention_are_counted(ask, script, layer, forward, in_all):
    job = script(f"""
        x = torch.empty(8, 16, 32, 32, device="cuda", dtype=torch.half, requires_grad=True)
        ({layer})(x).sum().backward()
        """)
    bound = ask("plan", "--try", "A=1", *job, "{A}")["layouts"][0]["bound"]
    assert (bound["forward_operations"], bound["operations"]) == (forward, in_all * forward)


def test_a_models_layouts_share_its_global_batch_and_repeat_as_estimates(ask):
    Path("config.json").write_text(json.dumps(LLAMA))
    plan = ask("plan", "config.json", "--cards", "4", "--input-shape", "16x2048", "--usable-memory", "160MiB")
    assert plan["skipped"]
    for layout in plan["layouts"]:
        sizes = {name: int(text) for name, text in layout["values"].items() if text.isdecimal()}
        assert sizes["fsdp"] * sizes["replicas"] * sizes["tensor"] == 4
        assert sizes["batch"] * sizes["accumulate"] * 4 // (sizes["tensor"] * sizes["context"]) == 16
    best = plan["layouts"][0]
    assert best["fits"]
    assert best["peak"] == ask(*shlex.split(best["command"])[1:])["peak"]
    # A quarter of the tokens meet each weight of the products twice, and attend to half of the 2048 in two products.
    weights = 8 * (256 * (256 + 128 + 128 + 256) + 3 * 256 * 1024) + 256 * 2000
    each_token = 2 * weights + 8 * 2 * 2 * 256 * 1024
    assert best["bound"]["forward_operations"] == pytest.approx(4 * 2048 * each_token, rel=0.01)


def test_tensor_parallelism_halves_the_weights_of_the_blocks(ask):
    Path("config.json").write_text(json.dumps(LLAMA | {"tie_word_embeddings": True}))
    profile = ask("estimate", "config.json", "--input-shape", "1x64", "--tensor-parallel", "2", "--optimizer", "none")
    shards = sum(
        each["bytes"]
        for each in profile["peak_tensors"]
        if each["made_by"] == "weight" and each["category"] == "shards"
    )
    in_blocks = 8 * (256 * 768 + 3 * 256 * 1024)
    assert shards == pytest.approx(2 * (in_blocks / 2 + 256 * 2000), rel=0.01)


def test_the_page_opens_each_layouts_report(memcast, script, browser):
    memcast("plan", "--try", "AC=none,full,<b>", "--html", "plan.html", *script(BLOCKS), "{AC}", "4096")
    page = browser.new_page()
    page.goto(Path("plan.html").absolute().as_uri())
    assert (page.locator("circle").count(), page.locator("b").count()) == (2, 0)
    page.locator('svg a[href="#layout-2"] circle').click()
    assert "train.py full 4096" in page.frame_locator("section:target iframe").locator("main").inner_text()


def test_python_has_it_too(memcast, script, monkeypatch):
    monkeypatch.setenv("MEMCAST_EXECUTABLE", str(memcast.words[0]))
    monkeypatch.setenv("PATH", os.environ["PATH"].partition(":")[2])  # The warm Python needs a descriptor.
    plan = package.plan([*script(BLOCKS)[1:], "{AC}", "4096"], {"AC": ["full", "none"]}, gpu="h100")
    assert plan.best["values"] == {"AC": "none"}
