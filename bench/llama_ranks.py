"""torchrun ... llama_ranks.py 8b|405b. Three steps of Llama 3 under FSDP2, the larger with tensor parallelism too."""

import os
import sys

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor.parallel import ColwiseParallel, ParallelStyle, RowwiseParallel, parallelize_module
from transformers import LlamaConfig, LlamaForCausalLM

SIZES = {"8b": (4096, 14336, 32, 32, 1), "405b": (16384, 53248, 126, 128, 8)}
width, hidden, layers, heads, split = SIZES[sys.argv[1]]

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
mesh = init_device_mesh("cuda", (dist.get_world_size() // split, split), mesh_dim_names=("data", "tensor"))
sizes = {"intermediate_size": hidden, "num_hidden_layers": layers, "num_attention_heads": heads}
with torch.device("meta"):
    model = LlamaForCausalLM(LlamaConfig(vocab_size=128256, hidden_size=width, num_key_value_heads=8, **sizes))
model.gradient_checkpointing_enable()

columns = ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "mlp.gate_proj", "mlp.up_proj")
plan: dict[str, ParallelStyle] = dict.fromkeys(columns, ColwiseParallel())
plan |= dict.fromkeys(("self_attn.o_proj", "mlp.down_proj"), RowwiseParallel())
precision = MixedPrecisionPolicy(torch.bfloat16, torch.float32)
for block in model.model.layers:
    if split > 1:
        parallelize_module(block, mesh["tensor"], plan)
    fully_shard(block, mesh=mesh["data"], mp_policy=precision)
fully_shard(model, mesh=mesh["data"], mp_policy=precision)
model.to_empty(device="cuda")

optimizer = torch.optim.AdamW(model.parameters(), foreach=False)
for _ in range(3):
    tokens = torch.ones(1, 8192, dtype=torch.long, device="cuda")
    model(input_ids=tokens, labels=tokens).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
