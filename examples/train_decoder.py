"""Trains the decoder on random tokens. Under torchrun, it shards the model with FSDP2."""

import argparse
import os

import torch
from decoder import CONTEXT, VOCABULARY, Decoder

parser = argparse.ArgumentParser()
parser.add_argument("--batch-size", type=int, default=8)
parser.add_argument("--compile", action="store_true", help="compile each block")
args = parser.parse_args()

torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
with torch.device("cuda"):
    model = Decoder()

if args.compile:
    for block in model.blocks:
        block.compile()

if "RANK" in os.environ:
    from torch.distributed.fsdp import fully_shard

    torch.distributed.init_process_group("nccl")
    for module in (*model.blocks, model):
        fully_shard(module)

optimizer = torch.optim.AdamW(model.parameters())
for ids in torch.randint(VOCABULARY, (3, args.batch_size, CONTEXT)):
    loss = model(ids.cuda())
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
