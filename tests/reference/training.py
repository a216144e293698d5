"""memcast's training options, each as a user would write it in plain PyTorch."""

import contextlib
import functools
from fnmatch import fnmatchcase

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import checkpoint

KINDS = {
    "sgd": functools.partial(torch.optim.SGD, lr=0.1),
    "sgd-momentum": functools.partial(torch.optim.SGD, lr=0.1, momentum=0.9),
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
}
FORMS = {"": {}, "-loop": {"foreach": False}, "-fused": {"fused": True}}
OPTIMIZERS = {
    kind + form: functools.partial(make, **settings) for kind, make in KINDS.items() for form, settings in FORMS.items()
} | {"none": lambda parameters: None}

ATTENTION = {
    "flash": SDPBackend.FLASH_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
    "cudnn": SDPBackend.CUDNN_ATTENTION,
    "math": SDPBackend.MATH,
}


def attention(name):
    return sdpa_kernel(ATTENTION[name]) if name else contextlib.nullcontext()


def matches(path, patterns):
    return any(fnmatchcase(path, each) or fnmatchcase(path, f"{each}.*") for each in patterns.split(",") if each)


def choose_trained(model, train_only, freeze):
    if train_only:
        model.requires_grad_(False)
    for patterns, is_trained in ((train_only, True), (freeze, False)):
        for name, parameter in model.named_parameters(remove_duplicate=False):
            if matches(name, patterns):
                parameter.requires_grad_(is_trained)


def add_checkpoints(module, patterns, path=""):
    if path and matches(path, patterns):
        module.forward = functools.partial(checkpoint, module.forward, use_reentrant=False)
        return
    for name, child in module.named_children():
        add_checkpoints(child, patterns, f"{path}.{name}" if path else name)


def step_in_backward(model, make_optimizer):
    optimizers = {parameter: make_optimizer([parameter]) for parameter in model.parameters() if parameter.requires_grad}

    def step(parameter):
        optimizers[parameter].step()
        optimizers[parameter].zero_grad()

    for parameter in optimizers:
        parameter.register_post_accumulate_grad_hook(step)


class Loss:
    """The target is made when the first output shows its shape, and is then kept."""

    def __init__(self, name, of_which):
        self.name, self.of_which = name, of_which
        self.target = None

    def __call__(self, output):
        first, *others = (leaf for leaf in tree_leaves(output) if isinstance(leaf, torch.Tensor))
        trained = [each for each in others if each.requires_grad and (each.dim() == 0 or self.of_which == "all")]
        terms = [self.of_tensor(first), *(each if each.dim() == 0 else each.mean() for each in trained)]
        return sum(terms) if trained else terms[0]

    def of_tensor(self, output):
        if self.name == "mean":
            return output if output.dim() == 0 else output.mean()
        if self.name == "mse":
            dtype = torch.float32 if torch.is_autocast_enabled() else output.dtype
            return functional.mse_loss(output, self.zeros(output.shape, dtype))
        logits = output.flatten(0, 1) if output.dim() == 3 else output
        return functional.cross_entropy(logits, self.zeros(logits.shape[:1] + logits.shape[2:], torch.int64))

    def zeros(self, shape, dtype):
        if self.target is None:
            self.target = torch.zeros(shape, dtype=dtype, device="cuda")
        return self.target
