"""Jobs whose ranks are started by srun, sbatch or mpirun."""

from pathlib import Path

import pytest

MIB = 1 << 20
# Each rank takes 2 MiB more than the one before. `{}` gives its rank, the number of ranks, and its card.
RANKS = """\
import os, socket, torch, torch.distributed as dist
rank, size, card = (int(os.environ[name]) for name in "{}".split())
socket.gethostbyname(os.environ.get("SLURMD_NODENAME", "127.0.0.1"))
torch.cuda.set_device(card)
dist.init_process_group("nccl", rank=rank, world_size=size)
kept = torch.empty((rank + 1) << 21, dtype=torch.uint8, device="cuda")
dist.all_reduce(kept)
"""
OF_SLURM = RANKS.format("SLURM_PROCID SLURM_NTASKS SLURM_LOCALID")

BATCH = """\
#!/bin/bash
#SBATCH --nodes=2
#SBATCH --gpus-per-node=8
module load cuda
head=$(scontrol show hostnames $SLURM_JOB_NODELIST | head -n 1)
srun torchrun --nnodes $SLURM_NNODES --nproc-per-node gpu --rdzv-backend c10d --rdzv-endpoint $head:29500 train.py
"""

LIGHTNING = """\
import lightning, torch
class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(8, 8)
    def training_step(self, batch):
        return self.layer(batch).sum()
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())
trainer = lightning.Trainer(devices=4, num_nodes=2, max_steps=2, logger=False, enable_checkpointing=False)
trainer.fit(Model(), torch.utils.data.DataLoader(torch.zeros(64, 8)))
"""


def mebibytes_by_seat(profile):
    return {(each["rank"], each["world_size"]): each["peak"]["allocated_bytes"] / MIB for each in profile["ranks"]}


def assumed_in(profile):
    return "\n".join(each["text"] for each in profile["assumptions"])


def test_a_batch_script_with_torchrun_gets_its_nodes_and_cards(ask):
    Path("train.py").write_text(RANKS.format("RANK WORLD_SIZE LOCAL_RANK"))
    Path("job.sh").write_text(BATCH)
    profile = ask("estimate", "--", "sbatch", "job.sh")
    assert mebibytes_by_seat(profile) == {(0, 16): 2, (15, 16): 32}
    assert (profile["confidence"], profile["warnings"]) == ("exact", [])
    assert "2 tasks on 2 nodes of 8 cards. Nothing was submitted" in assumed_in(profile)
    assert "`module load cuda` did nothing" in assumed_in(profile)


@pytest.mark.cold
def test_each_task_of_srun_is_a_rank_and_only_those_that_can_differ_are_started(ask):
    exchange = "if rank == 0: dist.send(kept, 5)\nif rank == 5: dist.recv(kept[: 1 << 21], 0)\n"
    Path("train.py").write_text(OF_SLURM + exchange + "open(f'started {rank}', 'w')")
    words = ["srun", "-N2", "--ntasks-per-node", "8", "--gres=gpu:8", "python", "train.py"]
    profile = ask("estimate", "--allow-writes", "--", *words)
    assert mebibytes_by_seat(profile) == {(0, 16): 2, (5, 16): 12, (15, 16): 32}
    assert {path.name for path in Path().glob("started *")} == {"started 0", "started 5", "started 15"}
    assert profile["confidence"] == "exact"


@pytest.mark.cold
def test_mpirun_starts_the_rank_that_is_chosen(ask):
    Path("train.py").write_text(RANKS.format("OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_SIZE OMPI_COMM_WORLD_LOCAL_RANK"))
    profile = ask("estimate", "--rank", "9", "--", "mpirun", "-np", "16", "python", "train.py")
    assert (mebibytes_by_seat(profile), profile["confidence"]) == ({(9, 16): 20}, "exact")


@pytest.mark.cold
@pytest.mark.slow
def test_lightning_takes_its_ranks_from_slurm(ask):
    Path("train.py").write_text(LIGHTNING)
    profile = ask("estimate", "--", "srun", "-N2", "--ntasks-per-node=4", "--gpus-per-node=4", "python", "train.py")
    assert [*mebibytes_by_seat(profile)] == [(0, 8), (7, 8)]
    assert profile["confidence"] == "exact"


@pytest.mark.parametrize(("cards", "confidence"), [("--gpus-per-task=1", "exact"), ("--gres=gpu:1", "approximate")])
def test_tasks_with_no_process_group_are_judged_alone_unless_they_share_a_card(ask, cards, confidence):
    code = "import os, torch; torch.empty(int(os.environ['SLURM_PROCID']) + 1 << 19, device='cuda')"
    profile = ask("estimate", "--", "srun", "-N1", "-n4", cards, "python", "-c", code)
    assert (mebibytes_by_seat(profile), profile["confidence"]) == ({(0, 4): 2, (3, 4): 8}, confidence)


def test_what_was_not_run_makes_the_estimate_approximate(ask):
    line = "srun false; python -c 'import torch; torch.ones(1).cuda()'"
    line += "; srun sh -c 'test $SLURM_NODEID = 0 || torchrun --nnodes 2 other.py'"
    profile = ask("estimate", "--", "sbatch", "-N2", "--array=2-5", "--wrap", line)
    assert profile["confidence"] == "approximate"
    assert "only index 2 of the job array" in assumed_in(profile)
    assert "only later nodes launch other.py" in assumed_in(profile)
    assert "a step that runs false failed" in assumed_in(profile)


def test_a_launcher_that_wants_more_than_the_job_has_is_refused(memcast):
    words = ["srun", "-N2", "--gres=gpu:4", "torchrun", "--nnodes=2", "--nproc-per-node=8", "train.py"]
    assert "8 ranks in a node, and the job has cards for 4" in memcast.refusal("estimate", "--", *words)
