"""`measure` and `validate` for several ranks. The real torchrun starts them, on two cards of the null GPU."""

import json
import socket
from pathlib import Path

import pytest

MIB = 1 << 20
SET_UP = """\
import os, torch, torch.distributed as dist
rank = int(os.environ["RANK"])
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
def take(mib):
    return torch.empty(mib << 20, dtype=torch.uint8, device="cuda")
"""

pytestmark = pytest.mark.cold


@pytest.fixture
def on_two_cards(memcast, on_null_gpu, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    return on_null_gpu(memcast)


@pytest.fixture
def two_ranks():
    def write(body):
        Path("job.py").write_text(SET_UP + body)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            return ["--", "torchrun", "--nproc-per-node=2", f"--master-port={probe.getsockname()[1]}", "job.py"]

    return write


def test_a_rank_that_differs_fails_though_the_highest_agrees(on_two_cards, two_ranks):
    # Only a prediction gets NULL_GPU_FIGURES, so rank 1 is measured at 20 MiB and predicted at 10.
    job = two_ranks("""
dist.init_process_group("gloo")
dist.all_reduce(total := torch.tensor(rank + 1))
assert total == 3
take(40 if rank == 0 else 10 if "NULL_GPU_FIGURES" in os.environ else 20)
dist.destroy_process_group()
""")
    done = on_two_cards("validate", "--allow-network", "--json", "result.json", *job, status=1)
    assert done.stdout.startswith("Differ by more than 2%, peak allocated -50.00%, for rank 1 of 2")
    ranks = json.loads(Path("result.json").read_text())["ranks"]
    allocated = [(rank["peaks"]["allocated"]["a_bytes"], rank["peaks"]["allocated"]["b_bytes"]) for rank in ranks]
    assert allocated == [(40 * MIB, 40 * MIB), (20 * MIB, 10 * MIB)]
    assert [(rank["rank"], rank["passed"]) for rank in ranks] == [(0, True), (1, False)]


@pytest.mark.slow
def test_a_sharded_job_agrees_at_every_point_of_every_rank(on_two_cards, two_ranks):
    job = two_ranks("""
from torch.distributed.fsdp import fully_shard
dist.init_process_group("nccl")
model = fully_shard(torch.nn.Linear(1024, 1024, device="cuda"))
optimizer = torch.optim.SGD(model.parameters())
for _ in range(2):
    model(torch.ones(8, 1024, device="cuda")).sum().backward()
    optimizer.step()
""")
    comparison = json.loads(on_two_cards("validate", "--allow-network", "--tolerance=0%", "--json=-", *job).stdout)
    assert comparison["a"]["origin"] == "null GPU"
    assert [rank["passed"] for rank in comparison["ranks"]] == [True, True]
    assert len(comparison["curve"]) > 10


def test_a_rank_that_runs_out_is_the_result_though_the_other_is_ended(on_two_cards, two_ranks):
    job = two_ranks("import time\nkept = take(20)\ntime.sleep(600) if rank == 0 else take(400)")
    done = on_two_cards("measure", "--allow-network", "--json=-", *job, env={"NULL_GPU_MEMORY_MIB": "300"})
    profile = json.loads(done.stdout)
    assert (profile["fits"], profile["rank"], profile["out_of_memory"]["requested_bytes"]) == (False, 1, 400 * MIB)


def test_ranks_are_not_measured_without_the_network(on_two_cards, two_ranks):
    assert "Give --allow-network." in on_two_cards.refusal("validate", *two_ranks("take(1)"))
