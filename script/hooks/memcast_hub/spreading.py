"""Spreads the model over cards, by transformers' own plan and with PyTorch's own distributed layer.

Every rank does the same, and none has larger shards than the first. So this process is that one.
"""

import contextlib
import fnmatch
import os
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Replicate
from torch.distributed.tensor.parallel import ColwiseParallel, ParallelStyle, RowwiseParallel, parallelize_module
from transformers.modeling_layers import GradientCheckpointingLayer

from memcast_hooks.refusals import BAD_INPUT, refuse

_WITHOUT = "Leave out --tensor-parallel."
_STYLES: dict[str, Callable[[], ParallelStyle | None]] = {
    "colwise": ColwiseParallel,
    "rowwise": RowwiseParallel,
    **dict.fromkeys(["colwise_rep", "colwise_gather_output"], lambda: ColwiseParallel(output_layouts=Replicate())),
    **dict.fromkeys(["rowwise_rep", "rowwise_split_input"], lambda: RowwiseParallel(input_layouts=Replicate())),
    **dict.fromkeys(["replicated_with_grad_allreduce", "embedding_rowwise"], lambda: None),
}


def _plan_of(model: Any, request: SimpleNamespace) -> dict[str, str]:
    plan, config = dict(getattr(model, "_tp_plan", None) or {}), model.config.get_text_config()
    if not plan or request.lora_rank:
        whose = "adapters" if request.lora_rank else type(model).__name__
        refuse(BAD_INPUT, f"transformers has no plan of tensor parallelism for {whose}", _WITHOUT)
    if unknown := set(plan.values()) - _STYLES.keys():
        refuse(BAD_INPUT, f"PyTorch has no style of tensor parallelism like transformers' {min(unknown)}", _WITHOUT)
    heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    if heads % request.tensor_parallel:
        refuse(BAD_INPUT, f"{request.tensor_parallel} cards cannot share {heads} heads of keys", "Give a divisor.")
    if request.chunked_loss or config.tie_word_embeddings:  # Both need the head whole.
        plan.pop("lm_head", None)
    return plan


def _make_mesh(request: SimpleNamespace) -> DeviceMesh | None:
    """Each dimension costs a communicator, so there is none of one card."""
    sizes = {"replicas": request.replicas, "shards": request.fsdp, "tensor": request.tensor_parallel}
    sizes = {name: size for name, size in sizes.items() if size > 1 or name == "shards"}
    return init_device_mesh("cuda", tuple(sizes.values()), mesh_dim_names=tuple(sizes)) if len(sizes) > 1 else None


def spread(model: Any, request: SimpleNamespace) -> None:
    cards = request.fsdp * request.replicas * request.tensor_parallel
    plan = _plan_of(model, request) if request.tensor_parallel > 1 else {}
    os.environ["LOCAL_WORLD_SIZE"] = str(min(cards, request.cards_per_machine))
    torch.cuda.set_device(0)
    dist.init_process_group("nccl", "tcp://localhost:1", rank=0, world_size=cards)
    mesh = _make_mesh(request)
    of_data = mesh and mesh[("replicas", "shards") if request.replicas > 1 else "shards"]
    # Inner modules come first. Each block is sharded as soon as it is on the card, which the whole may not fit.
    for name, module in reversed(list(model.named_modules())):
        style = next((_STYLES[kind]() for pattern, kind in plan.items() if fnmatch.fnmatchcase(name, pattern)), None)
        if mesh and style:
            parallelize_module(module, mesh["tensor"], style, src_data_rank=None)
        if module is model or isinstance(module, GradientCheckpointingLayer):
            fully_shard(module, mesh=of_data)


def sequence_splitter(
    request: SimpleNamespace,
) -> Callable[[list[torch.Tensor]], contextlib.AbstractContextManager[None]]:
    """Within it, this card has its part of those tensors' tokens, and attention passes the others' around."""
    from torch.distributed.tensor.experimental import context_parallel

    ranks = range(0, request.context_parallel * request.tensor_parallel, request.tensor_parallel)
    mesh = DeviceMesh.from_group(dist.new_group([*ranks], use_local_synchronization=True), "cuda")
    return lambda tensors: context_parallel(mesh, buffers=tensors, buffer_seq_dims=[1] * len(tensors))
