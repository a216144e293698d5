"""Gives the model adapters or a loss in chunks, or shards it, as the request says."""

import inspect
from types import SimpleNamespace
from typing import Any

import torch
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from memcast_hooks.refusals import BAD_INPUT, refuse

_TOKENS_IN_CHUNK = 256


def _compute_loss_in_chunks(model: Any) -> None:
    """The head passes the hidden states on to the loss, which applies it to a few tokens at a time."""
    head = model.get_output_embeddings()
    if head is None or "loss_function" not in inspect.getsource(inspect.unwrap(type(model).forward)):
        refuse(BAD_INPUT, f"{type(model).__name__} has no loss for the next token", "Leave out --chunked-loss.")
    project, head.forward = head.forward, lambda hidden: hidden

    def loss_of_chunk(hidden: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return functional.cross_entropy(project(hidden).float(), labels, reduction="sum")

    def loss(logits: torch.Tensor, labels: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
        hidden, targets = logits.flatten(0, 1).to(head.weight.dtype), labels.roll(-1, 1).flatten()
        chunks = zip(hidden.split(_TOKENS_IN_CHUNK), targets.split(_TOKENS_IN_CHUNK), strict=True)
        return torch.stack([checkpoint(loss_of_chunk, *each, use_reentrant=False) for each in chunks]).sum() / len(
            targets
        )

    model.loss_function = loss


def _with_lora(model: Any, request: SimpleNamespace) -> Any:
    import peft

    targets = "all-linear" if request.lora_targets == ["all-linear"] else request.lora_targets or None
    try:
        return peft.get_peft_model(model, peft.LoraConfig(r=request.lora_rank, target_modules=targets))
    except ValueError as error:
        remedy = "Name the layers as in --lora-targets q_proj,v_proj, or give --lora-targets all-linear."
        refuse(BAD_INPUT, f"PEFT refuses: {' '.join(str(error).split())}", remedy)


def adapted(model: Any, request: SimpleNamespace) -> Any:
    if request.chunked_loss:
        _compute_loss_in_chunks(model)
    if request.qlora and request.mode == "train":
        import peft

        peft.prepare_model_for_kbit_training(model, use_gradient_checkpointing=False)
    if request.lora_rank:
        model = _with_lora(model, request)
    if request.fsdp:
        from memcast_hub import spreading

        spreading.spread(model, request)
    return model
