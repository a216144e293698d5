"""torchrun --nproc-per-node 4 train.py STYLE, where STYLE is a key of STYLES."""

import os
import sys

import torch
import torch.distributed as dist
import torch.nn.functional as F
from decoder import BATCH, LENGTH, VOCAB, Block, Decoder
from torch.distributed import fsdp
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.tensor import Replicate
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel

device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl")


def on_card():
    with device:
        return Decoder()


def sharded(model, **options):
    for block in model.blocks:
        fsdp.fully_shard(block, **options)
    return fsdp.fully_shard(model, **options)


def fsdp1():
    half = fsdp.MixedPrecision(param_dtype=torch.bfloat16, reduce_dtype=torch.bfloat16)
    policy = fsdp.wrap.ModuleWrapPolicy({Block})
    return fsdp.FullyShardedDataParallel(
        Decoder(), auto_wrap_policy=policy, device_id=device, use_orig_params=True, mixed_precision=half
    )


def tensor_parallel():
    mesh = dist.init_device_mesh("cuda", (dist.get_world_size(),))
    model = on_card()
    for block in model.blocks:
        plan = {name: ColwiseParallel() for name in ("attention.q", "attention.k", "attention.v", "mlp.gate", "mlp.up")}
        parallelize_module(block, mesh, plan | {"attention.o": RowwiseParallel(), "mlp.down": RowwiseParallel()})
    ends = {"embed": RowwiseParallel(input_layouts=Replicate()), "head": ColwiseParallel(output_layouts=Replicate())}
    return parallelize_module(model, mesh, ends)


STYLES = {
    "zero": lambda: DistributedDataParallel(on_card(), device_ids=[device.index]),
    "fsdp1": fsdp1,
    "fsdp2": lambda: sharded(on_card()),
    "hsdp": lambda: sharded(on_card(), mesh=dist.init_device_mesh("cuda", (2, 4), mesh_dim_names=("copy", "shard"))),
    "tensor": tensor_parallel,
}
style = sys.argv[1]
model = STYLES[style]()
if style == "zero":
    optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.AdamW)
else:
    optimizer = torch.optim.AdamW(model.parameters(), foreach=style != "tensor")

for _ in range(3):
    tokens = torch.randint(VOCAB, (BATCH, LENGTH + 1)).to(device)
    loss = F.cross_entropy(model(tokens[:, :-1]).float().flatten(0, 1), tokens[:, 1:].flatten())
    loss.backward()
    if style == "fsdp1":
        model.clip_grad_norm_(1.0)
    optimizer.step()
    optimizer.zero_grad()
    if dist.get_rank() == 0:
        print(loss.item())
dist.destroy_process_group()
