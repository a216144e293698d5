"""Says which storages are shards, gathered parameters and buckets."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from memcast_hooks import models, recorder
from memcast_hooks.patching import after_import, around
from memcast_hooks.recorder import Category


def _module_of(part: Any) -> int:
    """Of FSDP1's handle, or FSDP2's group."""
    modules = getattr(part, "modules", None)
    module = modules[0] if isinstance(modules, tuple) else getattr(part, "_fully_sharded_module", None)
    return models.known_number_of(module)


def _label_what_it_leaves(owner: object, method: str, category: Category, name: str) -> None:
    @around(owner, method)
    def call(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return original(*args, **kwargs)
        before = recorder.counts().storages_made
        result = original(*args, **kwargs)
        recorder.write_about_later(before, "role", category, _module_of(args[0]), name)
        return result


def _watch_fsdp1(flat: ModuleType) -> None:
    _label_what_it_leaves(flat.FlatParamHandle, "shard", Category.SHARDS, "a flat parameter's shard")
    for method in ("pre_unshard", "unshard"):
        _label_what_it_leaves(flat.FlatParamHandle, method, Category.GATHERED, "a flat parameter")


def _watch_fsdp2(groups: ModuleType) -> None:
    _label_what_it_leaves(groups.FSDPParamGroup, "unshard", Category.GATHERED, "FSDP's all-gather")
    _label_what_it_leaves(groups.FSDPParamGroup, "wait_for_unshard", Category.GATHERED, "a gathered parameter")

    @around(groups, "foreach_reduce")
    def reduce(original: Callable[..., tuple[Any, ...]], parameters: list[Any], *args: Any, **kwargs: Any) -> Any:
        results = original(parameters, *args, **kwargs)
        if (gradient := parameters[0].sharded_param.grad) is not None:
            recorder.write_about(gradient, "role", Category.GRADIENTS, -1, "shards of gradients")
        recorder.write_about(results[0], "role", Category.BUCKETS, -1, "FSDP's reduce-scatter")
        return results


def watch() -> None:
    _label_what_it_leaves(
        torch.nn.parallel.DistributedDataParallel, "_ddp_init_helper", Category.BUCKETS, "DDP's bucket"
    )
    _label_what_it_leaves(torch._C._distributed_c10d.Reducer, "_rebuild_buckets", Category.BUCKETS, "DDP's bucket")
    after_import("torch.distributed.fsdp._flat_param", _watch_fsdp1)
    after_import("torch.distributed.fsdp._fully_shard._fsdp_param_group", _watch_fsdp2)
