"""Quantizes the model, gives it adapters, or shards it, as the request says."""

import os
from types import SimpleNamespace
from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from memcast_hooks.refusals import BAD_INPUT, refuse


def _quantize(model: Any, request: SimpleNamespace) -> None:
    """As `load_in_4bit` with NF4 and nested scales does, and then PEFT's preparation."""
    import peft
    from bitsandbytes.nn import Linear4bit, Params4bit

    dtype = getattr(torch, request.autocast) if request.autocast else model.dtype
    layers = [(name, each) for name, each in model.named_modules() if isinstance(each, nn.Linear | Conv1D)]
    head = model.get_output_embeddings() or layers[-1][1]
    for name, layer in layers:
        if layer is not head:
            weight = layer.weight.detach().T if isinstance(layer, Conv1D) else layer.weight.detach()
            small = Linear4bit(*weight.shape[::-1], False, dtype, True, "nf4", device="meta")
            small.weight = Params4bit(weight.new_empty(weight.shape), False, quant_type="nf4", module=small)
            small.bias = layer.bias
            model.set_submodule(name, small)
    model.is_loaded_in_4bit = True
    model.cuda()
    if request.mode == "train":
        peft.prepare_model_for_kbit_training(model, use_gradient_checkpointing=False)


def _with_lora(model: Any, request: SimpleNamespace) -> Any:
    import peft

    targets = "all-linear" if request.lora_targets == ["all-linear"] else request.lora_targets or None
    try:
        return peft.get_peft_model(model, peft.LoraConfig(r=request.lora_rank, target_modules=targets))
    except ValueError as error:
        remedy = "Name the layers as in --lora-targets q_proj,v_proj, or give --lora-targets all-linear."
        refuse(BAD_INPUT, f"PEFT refuses: {' '.join(str(error).split())}", remedy)


def _shard(model: Any) -> None:
    from torch.distributed.fsdp import fully_shard
    from transformers.modeling_layers import GradientCheckpointingLayer

    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    torch.distributed.init_process_group("nccl")
    for module in reversed(list(model.modules())):
        if isinstance(module, GradientCheckpointingLayer):
            fully_shard(module)
    fully_shard(model)


def adapted(model: Any, request: SimpleNamespace) -> Any:
    if request.qlora:
        _quantize(model, request)
    if request.lora_rank:
        model = _with_lora(model, request)
    if request.fsdp:
        _shard(model)
    return model
