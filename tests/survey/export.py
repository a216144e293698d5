"""Exports the models of cases.tsv: python export.py FOLDER [PREFIX]

Weights are random; nothing is downloaded. Files that exist are kept. Needs torchvision, timm and transformers.
"""

import csv
import sys
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

WIDTH, HEADS, LAYERS = 256, 4, 2
STACK = {"hidden_size": WIDTH, "intermediate_size": 1024, "num_hidden_layers": LAYERS, "num_attention_heads": HEADS}
BOTH_STACKS = {"d_model": WIDTH} | {
    f"{stack}_{setting}": value
    for stack in ("encoder", "decoder")
    for setting, value in (("layers", LAYERS), ("attention_heads", HEADS), ("ffn_dim", 1024))
}
TEXT, TRANSLATION, IMAGE = ["input_ids"], ["input_ids", "decoder_input_ids"], ["pixel_values"]
NO_CACHE = {"use_cache": False}

# The class, the arguments that the inputs go to, and what differs from the default configuration.
TRANSFORMERS = {
    "mistral": ("MistralForCausalLM", TEXT, STACK | NO_CACHE | {"num_key_value_heads": 2}),
    "gemma": ("GemmaForCausalLM", TEXT, STACK | NO_CACHE | {"num_key_value_heads": 1, "vocab_size": 32000}),
    "gpt_neox": ("GPTNeoXForCausalLM", TEXT, STACK | NO_CACHE),
    "opt": (
        "OPTForCausalLM",
        TEXT,
        NO_CACHE
        | {"hidden_size": WIDTH, "word_embed_proj_dim": WIDTH, "ffn_dim": 1024}
        | {"num_hidden_layers": LAYERS, "num_attention_heads": HEADS},
    ),
    "phi": ("PhiForCausalLM", TEXT, STACK | NO_CACHE),
    "roberta": ("RobertaForMaskedLM", TEXT, STACK),
    "distilbert": (
        "DistilBertForMaskedLM",
        TEXT,
        {"dim": WIDTH, "hidden_dim": 1024, "n_layers": LAYERS, "n_heads": HEADS},
    ),
    "electra": ("ElectraForPreTraining", TEXT, STACK),
    "bart": ("BartForConditionalGeneration", TRANSLATION, BOTH_STACKS | NO_CACHE),
    "marian": ("MarianMTModel", TRANSLATION, BOTH_STACKS | NO_CACHE),
    "whisper": ("WhisperForConditionalGeneration", ["input_features", "decoder_input_ids"], BOTH_STACKS | NO_CACHE),
    "vit": ("ViTForImageClassification", IMAGE, STACK),
    "dinov2": ("Dinov2Model", IMAGE, {"hidden_size": WIDTH, "num_hidden_layers": LAYERS, "num_attention_heads": HEADS}),
    "clip_vision": ("CLIPVisionModel", IMAGE, STACK),
}


class ByPosition(nn.Module):
    """Gives a Hugging Face model the tensors-in, tensor-out shape that tracing needs."""

    def __init__(self, model: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


def from_torchvision(name: str, _examples: tuple[Tensor, ...]) -> nn.Module:
    import torchvision

    is_segmentation = name in torchvision.models.list_models(torchvision.models.segmentation)
    settings = {"weights_backbone": None} if is_segmentation else {}  # The default would download them.
    if name in ("googlenet", "inception_v3"):
        settings = {"init_weights": False}  # Their own initialization takes minutes.
    return torch.jit.script(torchvision.models.get_model(name, **settings))


def from_timm(name: str, examples: tuple[Tensor, ...]) -> nn.Module:
    import timm

    model = timm.create_model(name)
    try:
        return torch.jit.script(model)
    except (RuntimeError, torch.jit.frontend.FrontendError):
        print(f"{name} cannot be scripted, and is traced")
        return torch.jit.trace(model, examples, check_trace=False)


def from_transformers(name: str, examples: tuple[Tensor, ...]) -> nn.Module:
    import transformers

    architecture, arguments, settings = TRANSFORMERS[name]
    kind = getattr(transformers, architecture)
    return torch.jit.trace(ByPosition(kind(kind.config_class(**settings)), arguments), examples, check_trace=False)


def example(spec: str) -> Tensor:
    shape, _, dtype = spec.partition(":")
    return torch.zeros([int(size) for size in shape.split("x")], dtype=getattr(torch, dtype or "float32"))


def export(folder: Path, prefix: str = "") -> None:
    makers = {"torchvision": from_torchvision, "timm": from_timm, "transformers": from_transformers}
    folder.mkdir(parents=True, exist_ok=True)
    for case in csv.DictReader(Path(__file__).with_name("cases.tsv").read_text().splitlines(), delimiter="\t"):
        path, unfinished = folder / case["model"], folder / f"unfinished_{case['model']}"
        if case["name"].startswith(prefix) and not path.exists():
            library, name = case["name"].split("/")
            torch.manual_seed(0)
            torch.jit.save(makers[library](name, tuple(map(example, case["options"].split()[1::2]))), unfinished)
            unfinished.rename(path)
            print(path, flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    export(Path(sys.argv[1]), *sys.argv[2:])
