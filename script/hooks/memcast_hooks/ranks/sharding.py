"""Says which storages are shards, gathered parameters and buckets."""

from collections.abc import Callable
from typing import Any

import torch

from memcast_hooks import models, recorder
from memcast_shared.enums import Category
from memcast_shared.patching import around


def _module_of(part: Any) -> int:
    """Of FSDP1's handle, or FSDP2's group."""
    modules = getattr(part, "modules", None)
    module = modules[0] if isinstance(modules, tuple) else getattr(part, "_fully_sharded_module", None)
    return models.known_number_of(module)


def _label_what_it_leaves(patched: str, category: Category, name: str) -> None:
    @around(patched)
    def call(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return original(*args, **kwargs)
        before = recorder.counts().storages_made
        result = original(*args, **kwargs)
        recorder.write_about_later(before, "role", category, _module_of(args[0]), name)
        return result


def _reduce(original: Callable[..., tuple[Any, ...]], fsdp_params: list[Any], *args: Any, **kwargs: Any) -> Any:
    results = original(fsdp_params, *args, **kwargs)
    for gradient in models.tensors_in([parameter.sharded_param.grad for parameter in fsdp_params]):
        recorder.write_about(gradient, "role", Category.GRADIENTS, -1, "shards of gradients")
    for bucket in models.tensors_in(results[0]):  # One tensor, or a list of them where there is nothing to scatter.
        recorder.write_about(bucket, "role", Category.BUCKETS, -1, "FSDP's reduce-scatter")
    return results


def watch() -> None:
    for method in (
        "torch.nn.parallel:DistributedDataParallel._ddp_init_helper",
        "torch.distributed:Reducer._rebuild_buckets",
    ):
        _label_what_it_leaves(method, Category.BUCKETS, "DDP's bucket")

    handle = "torch.distributed.fsdp._flat_param:FlatParamHandle"
    _label_what_it_leaves(f"{handle}.shard", Category.SHARDS, "a flat parameter's shard")
    _label_what_it_leaves(f"{handle}.pre_unshard", Category.GATHERED, "a flat parameter")
    _label_what_it_leaves(f"{handle}.unshard", Category.GATHERED, "a flat parameter")

    groups = "torch.distributed.fsdp._fully_shard._fsdp_param_group"
    _label_what_it_leaves(f"{groups}:FSDPParamGroup.unshard", Category.GATHERED, "FSDP's all-gather")
    _label_what_it_leaves(f"{groups}:FSDPParamGroup.wait_for_unshard", Category.GATHERED, "a gathered parameter")
    around(f"{groups}:foreach_reduce")(_reduce)
