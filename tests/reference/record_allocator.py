"""Records PyTorch's allocator under random requests, on a null GPU that is too small for them.

    python record_allocator.py > allocator.tsv

Each run has a line with its settings, its MiB of memory and its count of events. Each event is `+bytes`, or `-` and the
number of the event whose block it releases. The bytes allocated, the bytes reserved and the retries after it follow.
"""

import contextlib
import os
import random
import subprocess
import sys
from pathlib import Path

CAPACITY_MIB = 600
EVENTS = 250
SETTINGS = [
    "expandable_segments:False",
    "expandable_segments:True",
    "max_split_size_mb:32",
    "roundup_power2_divisions:4",
    "roundup_power2_divisions:[2:8,4:1,16:2,>:16],max_split_size_mb:20",
    "expandable_segments:True,max_split_size_mb:48,roundup_power2_divisions:2",
]


def run_requests():
    import torch

    dice, live = random.Random(0), {}
    for number in range(EVENTS):
        if live and dice.random() < 0.42:
            event = -dice.choice(sorted(live))
            del live[-event]
        else:
            event = int(2 ** dice.choice([dice.uniform(8, 21), dice.uniform(20, 27.5), dice.uniform(24, 27.5)]))
            with contextlib.suppress(torch.OutOfMemoryError):
                live[number + 1] = torch.empty(event, dtype=torch.uint8, device="cuda")
        counters = torch.cuda.memory_allocated(), torch.cuda.memory_reserved()
        print(f"{event:+}", *counters, torch.cuda.memory_stats()["num_alloc_retries"], sep="\t")


if sys.argv[1:] == ["--run"]:
    run_requests()
else:
    for settings in SETTINGS:
        print(settings, CAPACITY_MIB, EVENTS, sep="\t", flush=True)
        environment = os.environ | {"PYTORCH_CUDA_ALLOC_CONF": settings, "NULL_GPU_MEMORY_MIB": str(CAPACITY_MIB)}
        command = [Path(__file__).resolve().parent.parent / "null-gpu/run", sys.executable, __file__, "--run"]
        subprocess.run(command, env=environment, check=True)
