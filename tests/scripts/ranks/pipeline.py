"""torchrun --nproc-per-node 4 pipeline.py. The third stage is much wider than the others."""

import os

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.pipelining import PipelineStage, Schedule1F1B

device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl", device_id=device)
rank, stages = dist.get_rank(), dist.get_world_size()
hidden = 16384 if rank == 2 else 1024
part = nn.Sequential(nn.Linear(512, hidden, bias=False), nn.ReLU(), nn.Linear(hidden, 512, bias=False)).to(device)
schedule = Schedule1F1B(PipelineStage(part, rank, stages, device), n_microbatches=4, loss_fn=nn.MSELoss())
optimizer = torch.optim.Adam(part.parameters())
for _ in range(3):
    batch = torch.zeros(64, 512, device=device)
    schedule.step(*[batch][: rank == 0], target=batch if rank == stages - 1 else None)
    optimizer.step()
    optimizer.zero_grad()
