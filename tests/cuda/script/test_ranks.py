"""Jobs on several cards."""

import json
import textwrap

import pytest
from playwright.sync_api import expect

MIB = 1 << 20
NCCL_GROUP = 1_600_000_000
# Allocated and reserved bytes of ranks 0 and 3 of 4: the bare null GPU, under PyTorch's own fake process group.
# For FSDP1 no event was done until the host had waited for it.
RECORDED = {
    "zero": [[1748137472, 1790967808], [1746081280, 1797259264]],
    "fsdp1": [[835564544, 1314914304], [837514240, 1283457024]],
    "tensor": [[741795328, 828375040], [741795328, 828375040]],
}
FSDP2_RANK_0 = [1170711040, 1713373184]
DECODER_WEIGHTS = 4 * (2 * 16384 * 1024 + 1024 + 6 * (2 * 1024 + 2 * 1024 * (1024 + 256) + 3 * 1024 * 2816))

SET_UP = """\
import os, torch, torch.distributed as dist
from torch import nn
def set_up(**options):
    dist.init_process_group("nccl", **options)
    torch.cuda.set_device(dist.get_rank() % torch.cuda.device_count())
    return dist.get_rank(), dist.get_world_size()
def train(model):
    optimizer = torch.optim.SGD(model.parameters())
    for _ in range(3):
        model(torch.zeros(8, 1024).cuda()).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
def layer():
    return nn.Linear(1024, 1024, bias=False).cuda()
"""


@pytest.fixture
def ranks(root):
    return lambda *words, count=4: [
        "--",
        "torchrun",
        f"--nproc-per-node={count}",
        root / "tests/scripts/ranks" / words[0],
        *words[1:],
    ]


@pytest.fixture
def write(tmp_path):
    def write(body):
        (tmp_path / "train.py").write_text(SET_UP + textwrap.dedent(body))
        return "train.py"

    return write


def categories(profile):
    return {share["category"]: share["bytes"] for share in profile["peak_by_category"]}


def seats(profile):
    return [(rank["rank"], rank["world_size"]) for rank in profile["ranks"]]


@pytest.mark.parametrize("style", RECORDED)
def test_the_first_and_the_last_rank_equal_their_recordings(style, ask, ranks, peaks):
    profile = ask("estimate", *ranks("train.py", style))
    assert seats(profile) == [(0, 4), (3, 4)]
    assert [peaks(rank) for rank in profile["ranks"]] == RECORDED[style]
    assert peaks(profile) == [max(figures) for figures in zip(*RECORDED[style], strict=True)]
    connections = 3 * 192 * MIB if style == "tensor" else 0  # Its weights are scattered to three peers.
    assert (profile["confidence"], profile["peak"]["nccl_allowance_bytes"]) == ("exact", NCCL_GROUP + connections)
    if style == "zero":
        assert categories(profile)["buckets"] == pytest.approx(DECODER_WEIGHTS, abs=8 * MIB)  # Blocks are rounded up.


def test_shards_and_gathered_parameters_are_categories(ask, ranks, peaks):
    profile = ask("estimate", "--rank", "0", "--nccl-memory", "1GiB", *ranks("train.py", "fsdp2"))
    assert (seats(profile), peaks(profile)) == ([(0, 4)], FSDP2_RANK_0)
    assert categories(profile)["shards"] == pytest.approx(DECODER_WEIGHTS / 4, abs=4 * MIB)
    assert categories(profile)["gathered"] >= 2 * 16384 * 1024 * 4  # The root's embedding and head.
    assert profile["peak"]["device_bytes"] == FSDP2_RANK_0[1] + profile["peak"]["context_bytes"] + 1024 * MIB


def test_each_group_in_use_gets_an_allowance_that_counts(ask, ranks):
    profile = ask("estimate", "--rank", "0", *ranks("train.py", "hsdp", count=8))
    peak, setup = profile["peak"], profile["setup"]
    assert peak["nccl_allowance_bytes"] == 2 * NCCL_GROUP
    assert setup["usable_bytes"] == setup["total_bytes"] - peak["context_bytes"] - 2 * NCCL_GROUP
    assert categories(profile)["shards"] == pytest.approx(DECODER_WEIGHTS / 4, abs=4 * MIB)


def test_a_full_card_frees_the_blocks_that_were_held(ask, ranks):
    # With every event done at once, the null GPU reserves 1,224,736,768 bytes for this rank.
    profile = ask("estimate", "--rank", "0", "--usable-memory", "1200MiB", *ranks("train.py", "fsdp1"))
    assert (profile["fits"], profile["confidence"]) == (True, "exact")
    assert profile["malloc_retries"] > 0


def test_every_stage_of_a_pipeline_is_run(memcast, ranks, browser, tmp_path):
    memcast("estimate", "--json", "out.json", "--html", "page.html", *ranks("pipeline.py"))
    profile = json.loads((tmp_path / "out.json").read_text())
    assert seats(profile) == [(0, 4), (1, 4), (2, 4), (3, 4)]
    assert (profile["rank"], categories(profile)["parameters"]) == (2, 2 * 512 * 16384 * 4)
    page = browser.new_page()
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.locator("h1")).to_contain_text("for rank 2 of 4")
    page.select_option("#rank", "rank 1 of 4")
    expect(page.locator("h1")).to_contain_text("for rank 1 of 4")


@pytest.mark.cold
def test_512_ranks_get_their_places_and_the_messages_of_rank_0(ask, write):
    body = """
        rank, world = set_up()
        assert (world, torch.cuda.device_count(), dist.get_backend()) == (512, 8, "nccl")
        assert (int(os.environ["LOCAL_RANK"]), int(os.environ["GROUP_RANK"])) in [(0, 0), (7, 63)]
        if rank == 0:
            import time; time.sleep(1)
            open("prepared", "w").write("3")
        dist.barrier()
        told = [{"rows": 2} if rank == 0 else None]
        dist.broadcast_object_list(told)
        count, gathered = torch.ones((), dtype=torch.long).cuda(), [None] * world
        dist.all_reduce(count)
        dist.all_gather_object(gathered, "same")
        assert (count.item(), gathered) == (512, ["same"] * 512)
        size = told[0]["rows"] * int(open("prepared").read()) * (1 + rank)
        kept = torch.empty(size << 20, dtype=torch.uint8, device="cuda")
    """
    profile = ask(
        "estimate", "--", "python", "-m", "torch.distributed.run", "--nnodes=64", "--nproc-per-node=8", write(body)
    )
    assert seats(profile) == [(0, 512), (511, 512)]
    assert profile["peak"]["allocated_bytes"] == pytest.approx(2 * 3 * 512 * MIB, abs=4096)


def test_ddp_takes_a_hook_and_unused_parameters(ask, write):
    body = """
        from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook
        import torch.distributed.checkpoint as checkpoint
        set_up()
        model = nn.Sequential(layer())
        model[0].unused = layer()
        model = nn.parallel.DistributedDataParallel(model, find_unused_parameters=True)
        model.register_comm_hook(None, fp16_compress_hook)
        train(model)
        checkpoint.save(model.state_dict(), checkpoint_id="saved")
    """
    profile = ask("estimate", "--", "torchrun", "--nproc-per-node=2", write(body))
    assert (profile["confidence"], categories(profile)["buckets"]) == ("exact", 8 * MIB + 512)  # And who was used.


LAUNCHED = {
    "spawn": (
        ["python"],
        """
        def work(rank):
            set_up(init_method="tcp://localhost:29500", rank=rank, world_size=3)
            train(nn.parallel.DistributedDataParallel(layer()))
        if __name__ == "__main__":
            torch.multiprocessing.spawn(work, nprocs=3)
        """,
    ),
    "accelerate": (
        ["accelerate", "launch", "--num_processes=3"],
        """
        from accelerate import Accelerator
        train(Accelerator().prepare(layer()))
        """,
    ),
    "lightning": (
        ["python"],
        """
        import lightning
        class Model(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer = nn.Linear(1024, 1024, bias=False)
            def training_step(self, batch):
                return self.layer(batch).sum()
            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters())
        lightning.Trainer(devices=3, max_epochs=1).fit(Model(), torch.utils.data.DataLoader(torch.zeros(9, 1024)))
        """,
    ),
}


@pytest.mark.cold
@pytest.mark.parametrize(
    "launcher", [pytest.param(name, marks=[pytest.mark.slow] * (name == "lightning")) for name in LAUNCHED]
)
def test_other_launchers_start_ranks_too(launcher, ask, write):
    words, body = LAUNCHED[launcher]
    profile = ask("estimate", "--", *words, write(body))
    assert seats(profile) == [(0, 3), (2, 3)]
    assert (categories(profile)["buckets"], profile["steps_run"]) == (4 * MIB, 3)


def test_one_process_gets_the_cards_that_it_asks_for(ask, memcast, write):
    body = """
        first = torch.empty(20 << 20, dtype=torch.uint8, device="cuda:0")
        third = [first.to("cuda:2") for _ in range(2)]
        assert torch.cuda.mem_get_info(2)[0] == torch.cuda.mem_get_info(0)[0] - (20 << 20)
    """
    profile = ask("estimate", "--", "python", write(body))
    assert [(rank["card"], rank["peak"]["allocated_bytes"]) for rank in profile["ranks"]] == [
        (0, 20 * MIB),
        (2, 40 * MIB),
    ]
    assert "asks for 3 cards" in memcast.refusal("estimate", "--cards", "2", "--", "python", "train.py")


def test_fit_finds_the_fewest_cards(ask, write):
    body = "kept = torch.empty((600 << 20) // int(os.environ['WORLD_SIZE']), dtype=torch.uint8, device='cuda')"
    room = ["--usable-memory", "250MiB", "--headroom", "0", "--rank", "0"]
    assert ask("fit", *room, "--", "torchrun", "--nnodes", "{N}", write(body))["fewest"] == 3


def test_a_rank_that_fails_or_is_not_there_is_named(memcast, write):
    command = [
        "--",
        "torchrun",
        "--nproc-per-node=2",
        write("rank, _ = set_up()\nassert rank == 0, 'only here'\ndist.barrier()"),
    ]
    assert "only here" in memcast("estimate", *command, status=2).stderr
    assert "no rank 2" in memcast.refusal("estimate", "--rank", "2", *command)


@pytest.mark.parametrize(
    ("test", "found"),
    [
        ("rank == 2", 2),
        ("0 < rank < world - 1", 14),
        ("rank % 8 in (3, 99)", 11),
        ("rank // 4 == 1", 7),
        ("rank == 0", None),
    ],
)
def test_a_rank_with_code_of_its_own_is_run(test, found, ask, write):
    body = f"""
        rank, world = set_up()
        train(layer())
        kept = torch.empty(1 << 30 if {test} else 1, dtype=torch.uint8, device="cuda")
    """
    profile = ask("estimate", "--", "torchrun", "--nnodes=2", "--nproc-per-node=8", write(body))
    assert (profile["rank"], profile["confidence"]) == (found or 0, "exact")
    assert profile["peak"]["allocated_bytes"] > 1 << 30
    assert len(profile["ranks"]) <= (4 if found else 2)


@pytest.mark.cold
def test_a_launcher_that_starts_every_rank_pays_only_for_those_that_can_differ(ask, write, tmp_path):
    """It sets the variables that DeepSpeed's does."""
    variables = "RANK=$r LOCAL_RANK=$r WORLD_SIZE=8 LOCAL_SIZE=8 CUDA_VISIBLE_DEVICES=0,1,2,3,4,5,6,7"
    write("open('started', 'a').write(os.environ['RANK'])\nset_up()\ntrain(layer())")
    launch = f"for r in 0 1 2 3 4 5 6 7; do {variables} python train.py & done; wait"
    assert seats(ask("estimate", "--allow-writes", "--", "sh", "-c", launch)) == [(0, 8), (7, 8)]
    assert sorted((tmp_path / "started").read_text()) == ["0", "7"]


def test_saving_by_steps_is_reached_and_gathers_the_shards(ask, write):
    body = """
        from torch.distributed.checkpoint.state_dict import StateDictOptions, get_model_state_dict
        from torch.distributed.fsdp import fully_shard
        set_up()
        model = nn.Sequential(*(fully_shard(layer()) for _ in range(24)))
        optimizer = torch.optim.SGD(fully_shard(model).parameters())
        for step in range(1, 10**5):
            model(torch.zeros(8, 1024).cuda()).sum().backward()
            optimizer.step()
            optimizer.zero_grad()
            if step % 30_000 == 0:
                torch.save(get_model_state_dict(model, options=StateDictOptions(full_state_dict=True)), "last.pt")
    """
    profile = ask("estimate", "--assume-steady", "--", "torchrun", "--nproc-per-node=8", write(body))
    assert (profile["peak_at"]["step"], profile["peak_at"]["phase"]) == (30_000, "saving")
    assert profile["peak"]["allocated_bytes"] > 24 * 4 * MIB


def test_a_rank_that_others_talk_to_is_run(ask, write):
    body = """
        rank, _ = set_up()
        size = torch.tensor([40 << 20 if rank == 2 else 0]).cuda()
        dist.broadcast(size, src=2)
        kept = torch.empty(size.item() * (2 if rank == 1 else 1), dtype=torch.uint8, device="cuda")
        if rank < 2:
            (dist.recv if rank else dist.send)(kept, 1 - rank)
    """
    profile = ask("estimate", "--", "torchrun", "--nproc-per-node=5", write(body))
    assert {rank["rank"]: rank["peak"]["allocated_bytes"] // MIB for rank in profile["ranks"]} == {
        0: 40,
        1: 80,
        2: 40,
        4: 40,
    }
    assert profile["confidence"] == "exact"


def test_the_ranks_that_run_exchange_their_counts(ask, write):
    body = """
        rank, world = set_up()
        longest, total = (torch.tensor([7 if rank else 1]).cuda() for _ in range(2))
        dist.all_reduce(longest, dist.ReduceOp.MAX)
        dist.all_reduce(total)
        names = [None] * world
        dist.all_gather_object(names, "worker" if rank else "chief")
        assert (longest.item(), total.item(), names) == (7, 1 + 3 * 7, ["chief"] + 3 * ["worker"])
    """
    assert ask("estimate", "--", "torchrun", "--nproc-per-node=4", write(body))["confidence"] == "exact"


def test_what_other_ranks_may_do_otherwise_is_in_doubt(ask, write):
    body = """
        rank, world = set_up()
        kept = [torch.zeros(1, device=card) for card in ("cuda", "cuda:1")]
        dist.all_to_all(*([torch.empty(1 + part).cuda() for part in range(world)] for _ in range(2)))
        scores = torch.ones(1 << 20)
        dist.all_gather([scores.clone() for _ in range(world)], scores, dist.new_group(backend="gloo"))
        for batch in torch.utils.data.DataLoader([torch.zeros(length) for length in (4, 9, 2)]):
            batch.cuda()
    """
    profile = ask("estimate", "--", "torchrun", "--nproc-per-node=4", write(body))
    doubts = " ".join(each["text"] for each in profile["assumptions"] if each["confidence"] == "approximate")
    for words in ("several ranks use one card", "all-to-all", "a tensor on the CPU", "may get a larger one"):
        assert words in doubts


def test_a_script_that_needs_every_rank_gets_them_on_request(ask, memcast, write):
    body = """
        rank, world = set_up()
        torch.save(torch.zeros(1).cuda(), f"part{rank}")
        dist.barrier()
        parts = [torch.load(f"part{other}", "cpu") for other in range(world)]
    """
    command = ("--", "torchrun", "--nproc-per-node=3", write(body))
    assert "--all-ranks" in memcast("estimate", *command, status=3).stderr
    assert seats(ask("estimate", "--all-ranks", *command)) == [(0, 3), (1, 3), (2, 3)]


def test_a_parent_that_keeps_a_card_or_counts_the_cards_passes_no_gate(memcast, write):
    body = """
        def work(rank, count):
            set_up(init_method="tcp://localhost:29500", rank=rank, world_size=count)
            layer()
        if __name__ == "__main__":
            count = torch.cuda.device_count()
            kept = layer() if count > 1 else None
            torch.multiprocessing.spawn(work, (count,), count)
    """
    command = ("--max-peak", "90%", "--", "python", write(body))
    assert "--cards" in memcast("gate", *command, status=3).stdout
    shared = memcast("gate", "--cards", "2", *command, status=3)
    assert "use one GPU at once" in shared.stdout + shared.stderr
