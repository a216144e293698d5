"""A Llama in any mix of data, tensor, context and pipeline parallelism, for a global batch.

By default it is sharded with FSDP2, as torchtitan does. With --zero it keeps whole weights and shards only the
optimizer's state, and may have pipeline stages, as Megatron does.
"""

import argparse
import contextlib

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.pipelining import PipelineStage, Schedule1F1B
from torch.distributed.tensor.experimental import context_parallel
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.utils.checkpoint import checkpoint

# Width, hidden width, heads of keys and layers.
MODELS = {"tiny": (256, 512, 2, 4), "8b": (4096, 14336, 8, 32), "13b": (5120, 13824, 40, 40)}
VOCABULARY, HEAD = 128256, 128

parser = argparse.ArgumentParser()
parser.add_argument("--model", choices=MODELS, default="8b")
parser.add_argument("--layout", default="1x1x1x1", help="replicas x tensor x context x stages")
parser.add_argument("--global-batch", type=int, default=128)
parser.add_argument("--micro-batch", type=int, help="by default all of a card's rows")
parser.add_argument("--length", type=int, default=2048)
parser.add_argument("--checkpoint", choices=["none", "full"], default="none")
parser.add_argument("--zero", action="store_true")
parser.add_argument("--steps", type=int, default=2)
options = parser.parse_args()
WIDTH, HIDDEN, KEY_HEADS, LAYERS = MODELS[options.model]
REPLICAS, TENSOR, CONTEXT, STAGES = map(int, options.layout.split("x"))


class Norm(nn.Module):
    """Not fused."""

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(WIDTH))

    def forward(self, x):
        wide = x.float()
        return (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5)).type_as(x) * self.weight


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.k, self.v = (nn.Linear(WIDTH, size, False) for size in (WIDTH, KEY_HEADS * HEAD, KEY_HEADS * HEAD))
        self.gate, self.up = nn.Linear(WIDTH, HIDDEN, False), nn.Linear(WIDTH, HIDDEN, False)
        self.o, self.down = nn.Linear(WIDTH, WIDTH, False), nn.Linear(HIDDEN, WIDTH, False)
        self.first, self.second = Norm(), Norm()

    def compute(self, x):
        normed = self.first(x)
        q, k, v = (each(normed).unflatten(2, (-1, HEAD)).transpose(1, 2) for each in (self.q, self.k, self.v))
        k, v = (each.repeat_interleave(q.shape[1] // each.shape[1], 1) for each in (k, v))
        x = x + self.o(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        normed = self.second(x)
        return x + self.down(F.silu(self.gate(normed)) * self.up(normed))

    def forward(self, x):
        return checkpoint(self.compute, x, use_reentrant=False) if options.checkpoint == "full" else self.compute(x)


def build(mesh, stage):
    """This stage's layers, without memory."""
    with torch.device("meta"):
        blocks = [Block() for _ in range(LAYERS // STAGES)]
        start = [nn.Embedding(VOCABULARY, WIDTH)] if stage == 0 else []
        end = [Norm(), nn.Linear(WIDTH, VOCABULARY, False)] if stage == STAGES - 1 else []
    if TENSOR > 1:
        whole = torch.distributed.tensor.Replicate()
        styles = dict.fromkeys(["q", "k", "v", "gate", "up"], ColwiseParallel()) | dict.fromkeys(
            ["o", "down"], RowwiseParallel()
        )
        for block in blocks:
            parallelize_module(block, mesh["tensor"], styles)
        for embedding in start:
            parallelize_module(embedding, mesh["tensor"], RowwiseParallel(input_layouts=whole))
        for head in end[1:]:
            parallelize_module(head, mesh["tensor"], ColwiseParallel())  # Each card has the logits of some words.
    return nn.Sequential(*start, *blocks, *end)


def loss_of(logits, labels):
    return F.cross_entropy(logits.flatten(0, 1).float(), labels.flatten())


def local(tensor):
    return tensor.to_local() if hasattr(tensor, "to_local") else tensor


class ShardedAdam:
    """Each card keeps weights in float32, and their state, for its part of every parameter."""

    def __init__(self, parameters, group):
        self.parameters, self.group = parameters, group
        self.parts = [torch.empty(local(each).numel() // group.size(), device="cuda") for each in parameters]
        self.inner = torch.optim.AdamW(self.parts, fused=True)
        for part in self.parts:
            part.grad = torch.zeros_like(part)
        self.inner.step()  # Its state is there from the start.

    @torch.no_grad()
    def step(self):
        for parameter, part in zip(self.parameters, self.parts, strict=True):
            reduced = torch.empty_like(part, dtype=parameter.dtype)
            dist.reduce_scatter_tensor(reduced, local(parameter.grad).flatten(), group=self.group)
            part.grad = reduced.float()
        self.inner.step()
        for parameter, part in zip(self.parameters, self.parts, strict=True):
            dist.all_gather_into_tensor(local(parameter).flatten(), part.to(parameter.dtype), group=self.group)


dist.init_process_group("nccl")
torch.cuda.set_device(0)
shards = dist.get_world_size() // (REPLICAS * TENSOR * STAGES)
mesh = init_device_mesh(
    "cuda", (STAGES, REPLICAS, shards, TENSOR), mesh_dim_names=("stage", "replica", "shard", "tensor")
)
stage = mesh["stage"].get_local_rank()
model = build(mesh, stage)
if options.zero:
    model.bfloat16().to_empty(device="cuda")
    optimizer = ShardedAdam([*model.parameters()], mesh["shard"].get_group())
else:
    precision = MixedPrecisionPolicy(param_dtype=torch.bfloat16, reduce_dtype=torch.float32)
    for module in (*model, model):
        fully_shard(module, mesh=mesh["replica", "shard"] if REPLICAS > 1 else mesh["shard"], mp_policy=precision)
    model.to_empty(device="cuda")
    optimizer = torch.optim.AdamW(model.parameters(), foreach=False)

rows = options.global_batch // (REPLICAS * shards // CONTEXT)
count = rows // (options.micro_batch or rows)
if CONTEXT > 1:
    sequences = init_device_mesh(
        "cuda", (REPLICAS * shards // CONTEXT, CONTEXT, TENSOR), mesh_dim_names=("other", "context", "tensor")
    )["context"]
if STAGES > 1:
    own = PipelineStage(model, stage, STAGES, torch.device("cuda"), group=mesh["stage"].get_group())
    schedule = Schedule1F1B(own, count, loss_of)

for _ in range(options.steps):
    tokens = torch.zeros(rows, options.length, dtype=torch.long, device="cuda")
    if STAGES > 1:
        schedule.step(*[tokens][: stage == 0], target=tokens, return_outputs=False)
    for part in tokens.chunk(count) if STAGES == 1 else ():
        part = part.clone()
        with (
            context_parallel(sequences, buffers=[part], buffer_seq_dims=[1])
            if CONTEXT > 1
            else contextlib.nullcontext()
        ):
            loss_of(model(part), part).backward()
    optimizer.step()
    model.zero_grad(set_to_none=not options.zero)
