"""Trains or serves the model on the GPU."""

import contextlib
import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers.cache_utils import DynamicCache, DynamicLayer

from memcast_hooks.recorder import assume, native
from memcast_shared.enums import Confidence

Batch = dict[str, Any]

_MOST_UNSTATED_STEPS = 10
_TOKENS_RUN_IN_FULL = 48
_TOKENS_AT_EACH_END = 4
_MOST_STRIDES = 256
_KERNELS = {"flash": "FLASH_ATTENTION", "efficient": "EFFICIENT_ATTENTION", "cudnn": "CUDNN_ATTENTION", "math": "MATH"}


def _autocast(request: SimpleNamespace) -> torch.autocast:
    return torch.autocast("cuda", getattr(torch, request.autocast or "float16"), enabled=bool(request.autocast))


def _optimizer_maker(name: str) -> Callable[..., torch.optim.Optimizer]:
    kind, *words = name.split("-")
    if words == ["8bit"]:
        from bitsandbytes import optim

        return functools.partial(optim.AdamW8bit if kind == "adamw" else optim.Adam8bit)
    make = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW, "sgd": torch.optim.SGD}[kind]
    settings: dict[str, Any] = {"momentum": {"momentum": 0.9}, "loop": {"foreach": False}, "fused": {"fused": True}}
    return functools.partial(make, **{key: value for word in words for key, value in settings[word].items()})


def _step_in_backward(optimizer: torch.optim.Optimizer, _: torch.Tensor) -> None:
    optimizer.step()
    optimizer.zero_grad()


def _repeat(step: Callable[[], None], request: SimpleNamespace) -> None:
    """Unless the user gave their number, until a step has reserved nothing more."""
    for number in range(1, request.steps + 1 if request.steps_given else _MOST_UNSTATED_STEPS + 1):
        before = torch.cuda.memory_reserved()
        step()
        if not request.steps_given and number > request.steps and torch.cuda.memory_reserved() == before:
            return


def _by_mesh(parameters: list[torch.Tensor]) -> list[list[torch.Tensor]]:
    """PyTorch works on a list of distributed tensors only if the same cards share them all."""
    groups: dict[object, list[torch.Tensor]] = {}
    for each in parameters:
        groups.setdefault(getattr(each, "device_mesh", None), []).append(each)
    return [*groups.values()]


def _accumulate(micro_batch: Callable[[bool], None], request: SimpleNamespace) -> None:
    """Once one that found the gradients there has reserved nothing more, all but the last are only counted."""
    for done in range(1, request.accumulate):
        before = torch.cuda.memory_reserved()
        native.memcast_repeat_work(0)
        micro_batch(False)
        if done > 1 and not request.runs_all_steps and torch.cuda.memory_reserved() == before:
            native.memcast_repeat_work(request.accumulate - 1 - done)
            break
    micro_batch(True)


def _train(model: Any, batch: Batch, request: SimpleNamespace) -> None:
    ids = batch["input_ids"]
    name = type(getattr(model, "get_base_model", lambda: model)()).__name__
    labels = ids.new_zeros(len(ids)) if name.endswith("SequenceClassification") else ids
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    groups, optimizers = _by_mesh(trained), []
    if request.optimizer != "none" and request.optimizer_in_backward:
        for each in trained:
            each.register_post_accumulate_grad_hook(
                functools.partial(_step_in_backward, _optimizer_maker(request.optimizer)([each]))
            )
    elif request.optimizer != "none":
        optimizers.append(_optimizer_maker(request.optimizer)([{"params": group} for group in groups]))
    kept = [None]
    split: Callable[[list[torch.Tensor]], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext
    if request.context_parallel > 1:
        from memcast_hub import spreading

        split = spreading.sequence_splitter(request)

    def micro_batch(is_last: bool) -> None:
        if request.replicas > 1:
            model.set_requires_all_reduce(is_last)
        with split([ids]):
            with _autocast(request):
                output = model(**batch, labels=labels)
            kept[0], loss = output if request.keep_output else None, output.loss
            del output
            loss.backward()

    def step() -> None:
        _accumulate(micro_batch, request)
        for group in groups if request.clip_gradients else ():
            torch.nn.utils.clip_grad_norm_(group, 1.0)
        for optimizer in optimizers:
            optimizer.step()
        model.zero_grad(set_to_none=not request.keep_gradients)

    _repeat(step, request)


def _infer(model: Any, batch: Batch, request: SimpleNamespace) -> None:
    ids = batch["input_ids"]
    kept = [None]
    inputs = batch | ({"decoder_input_ids": ids} if model.config.is_encoder_decoder else {})

    def step() -> None:
        output = model(**inputs)
        kept[0] = output if request.keep_output else None

    _repeat(step, request)


def _grow(cache: DynamicCache, tokens: int) -> None:
    """In strides of about a mebibyte, so that the allocator meets the sizes of segment that it would token by token."""
    layers: list[Any] = cache.layers
    stride = max(2**20 * layers[0].keys.shape[-2] // layers[0].keys.nbytes, -(-tokens // _MOST_STRIDES))
    for done in range(0, tokens, stride):
        for index, layer in enumerate(layers):
            count = added = min(stride, tokens - done)
            if layer.is_sliding:
                added = min(count, layer.sliding_window - layer.keys.shape[-2])
                layer.cumulative_length += count - added
            cache.update(
                *[
                    each.new_empty(()).expand(*each.shape[:2], added, each.shape[3])
                    for each in (layer.keys, layer.values)
                ],
                index,
            )


def _generate(model: Any, batch: Batch, request: SimpleNamespace) -> None:
    ids = batch["input_ids"]

    def generate(prompt: torch.Tensor, count: int, **options: Any) -> Any:
        limits = {"min_new_tokens": count, "max_new_tokens": count}
        return model.generate(
            **(batch if prompt is ids else {}) | {"input_ids": prompt, "attention_mask": torch.ones_like(prompt)},
            do_sample=False,
            use_cache=True,
            **limits,
            **options,
        )

    has_plain_cache = not (model.config.is_encoder_decoder or request.images)
    if request.new_tokens > _TOKENS_RUN_IN_FULL and not request.runs_all_steps and has_plain_cache:
        cache = generate(ids, _TOKENS_AT_EACH_END, return_dict_in_generate=True).past_key_values
        if type(cache) is DynamicCache and all(isinstance(layer, DynamicLayer) for layer in cache.layers):
            _grow(cache, request.new_tokens - 2 * _TOKENS_AT_EACH_END)
            text = ids.new_ones(len(ids), ids.shape[1] + request.new_tokens - _TOKENS_AT_EACH_END)
            generate(text, _TOKENS_AT_EACH_END, past_key_values=cache)
            words = "only the first and last tokens were generated, and more may be reserved. --steps all generates all"
            assume(Confidence.APPROXIMATE, words, "")
            return
        del cache
    generate(ids, request.new_tokens)


def run(model: Any, on_host: Batch, request: SimpleNamespace) -> None:
    model.cuda().train(request.mode == "train")
    batch = {name: each.cuda() if isinstance(each, torch.Tensor) else each for name, each in on_host.items()}
    kernel = (
        sdpa_kernel(getattr(SDPBackend, _KERNELS[request.attention])) if request.attention else contextlib.nullcontext()
    )
    with kernel:
        if request.mode == "train":
            return _train(model, batch, request)
        with torch.no_grad(), _autocast(request):
            return (_generate if request.new_tokens else _infer)(model, batch, request)
