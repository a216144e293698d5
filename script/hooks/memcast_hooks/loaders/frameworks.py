"""Makes the training loops of frameworks evaluate, as they would have in the batches that were skipped."""

from collections.abc import Callable
from typing import Any

from memcast_hooks.loaders import skips
from memcast_shared.patching import around

_validated_at: set[int] = set()


def _end_epoch_in_trainer(original: Callable[..., Any], flow: object, args: Any, *rest: Any, **options: Any) -> Any:
    control = original(flow, args, *rest, **options)
    control.should_evaluate |= skips.has_skipped_training() and args.eval_strategy == "steps"
    return control


def _should_validate_in_lightning(original: Callable[..., bool], loop: Any, *rest: Any, **options: Any) -> bool:
    """It validates after the batch of a certain number, which a shortened epoch does not reach."""
    is_due = skips.has_skipped_training() and loop._should_check_val_epoch() and len(_validated_at) < 2
    if is_due:
        _validated_at.add(loop.total_batch_idx)
    return is_due or original(loop, *rest, **options)


def watch() -> None:
    around("transformers.trainer_callback:DefaultFlowCallback.on_epoch_end")(_end_epoch_in_trainer)
    for package in ("lightning.pytorch", "pytorch_lightning"):
        name = f"{package}.loops.training_epoch_loop:_TrainingEpochLoop._should_check_val_fx"
        around(name)(_should_validate_in_lightning)
