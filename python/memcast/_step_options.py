"""`make format` writes this file from job/option_table.cpp."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, TypedDict

if TYPE_CHECKING:
    import torch


class StepOptions(TypedDict, total=False):
    runtime: Literal["script", "fused", "eager"]
    mode: Literal["train", "inference"]
    optimizer: str | torch.optim.Optimizer | Callable[..., torch.optim.Optimizer]
    dtype: torch.dtype | str | None
    autocast: torch.dtype | str | None
    steps: int
    boundaries: Literal["all", "weighted"]
    accumulate: int
    loss: Literal["mean", "cross-entropy", "mse"] | Callable[..., torch.Tensor]
    optimizer_in_backward: bool
    clip_gradients: bool
    keep_gradients: bool
    channels_last: bool
    checkpoint: str | list[str] | None
    freeze: str | list[str] | None
    train_only: str | list[str] | None
    attention: Literal["flash", "efficient", "cudnn", "math"] | None
    keep_output: bool
    loss_of: Literal["first", "all"]
