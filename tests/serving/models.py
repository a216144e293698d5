"""The shapes of public models, as their configurations give them."""

import json
from pathlib import Path

_SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads")
_AWQ = {"quant_method": "awq", "bits": 4, "group_size": 128, "version": "gemm", "zero_point": True}
_FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic", "fmt": "e4m3", "weight_block_size": [128, 128]}


def _decoder(family, sizes, vocabulary, length, **rest):
    return {
        "architectures": [f"{family}ForCausalLM"],
        "model_type": family.lower().replace("moe", "_moe"),
        **dict(zip(_SIZES, sizes, strict=True)),
        "vocab_size": vocabulary,
        "max_position_embeddings": length,
        "torch_dtype": "bfloat16",
        "tie_word_embeddings": False,
        **rest,
    }


def _qwen3(*sizes, family="Qwen3", **rest):
    return _decoder(family, sizes, 151936, 40960, head_dim=128, **rest)


def _in_awq(config):
    return config | {"torch_dtype": "float16", "quantization_config": _AWQ}


_EXPERTS = {"family": "Qwen3Moe", "num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768}
CONFIGS = {
    "tiny": _decoder("Llama", (256, 512, 2, 4, 2), 1024, 65536),
    "tiny-experts": _qwen3(256, 512, 2, 4, 2, **_EXPERTS | {"moe_intermediate_size": 128}),
    "llama3.1-8b": _decoder("Llama", (4096, 14336, 32, 32, 8), 128256, 131072),
    "mistral-7b": _decoder("Mistral", (4096, 14336, 32, 32, 8), 32768, 32768, sliding_window=None),
    "qwen2.5-7b": _decoder("Qwen2", (3584, 18944, 28, 28, 4), 152064, 32768),
    "qwen2.5-32b": _decoder("Qwen2", (5120, 27648, 64, 40, 8), 152064, 32768),
    "qwen2.5-72b-awq": _in_awq(_decoder("Qwen2", (8192, 29696, 80, 64, 8), 152064, 32768)),
    "qwen3-0.6b": _qwen3(1024, 3072, 28, 16, 8, tie_word_embeddings=True),
    "qwen3-1.7b": _qwen3(2048, 6144, 28, 16, 8, tie_word_embeddings=True),
    "qwen3-8b": _qwen3(4096, 12288, 36, 32, 8),
    "qwen3-32b": _qwen3(5120, 25600, 64, 64, 8),
    "qwen3-30b-a3b": _qwen3(2048, 6144, 48, 32, 4, **_EXPERTS),
}
CONFIGS |= {f"{name}-awq": _in_awq(CONFIGS[name]) for name in ("tiny", "qwen3-8b")}
CONFIGS |= {
    f"{name}-fp8": CONFIGS[name] | {"quantization_config": _FP8}
    for name in ("tiny", "tiny-experts", "qwen3-8b", "qwen3-30b-a3b")
}


def write(name, parent):
    """A folder with only the configuration."""
    folder = Path(parent, name)
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(CONFIGS[name]))
    return folder
