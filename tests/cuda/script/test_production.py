"""Scripts as people run them in production, with the packages of tests/production/requirements.txt and no weights."""

import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.cold
MIB = 1 << 20
LLAMA = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "dtype": "bfloat16",
    "vocab_size": 4096,
    "hidden_size": 1024,
    "intermediate_size": 2048,
    "num_hidden_layers": 2,
    "num_attention_heads": 8,
}
LAYER_WEIGHTS = 2 * (4 * 1024 * 1024 + 3 * 1024 * 2048)
WEIGHTS = LAYER_WEIGHTS + 2 * 4096 * 1024 + 5 * 1024
TOKENIZER = {
    "version": "1.0",
    "added_tokens": [],
    "pre_tokenizer": {"type": "Whitespace"},
    "model": {"type": "WordLevel", "vocab": {"<unk>": 0, "<pad>": 1, "</s>": 2}, "unk_token": "<unk>"},
}
SPECIAL_TOKENS = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "</s>", "pad_token": "<pad>"}

ZERO = """
import sys, deepspeed, torch, transformers
model = transformers.AutoModelForCausalLM.from_pretrained("model")
settings = {"train_micro_batch_size_per_gpu": 1, "bf16": {"enabled": True}}
settings["zero_optimization"] = {"stage": int(sys.argv[1]), "reduce_bucket_size": 1 << 20}
engine, *_ = deepspeed.initialize(model=model, optimizer=torch.optim.AdamW(model.parameters()), config=settings)
ids = torch.ones(1, 64, dtype=torch.long, device=engine.device)
for _ in range(3):
    engine.backward(engine(input_ids=ids, labels=ids).loss)
    engine.step()
"""
TORCHAO = """
import torch, transformers
from torchao.quantization import Int8WeightOnlyConfig
quantization = transformers.TorchAoConfig(Int8WeightOnlyConfig())
model = transformers.AutoModelForCausalLM.from_pretrained("model", quantization_config=quantization, device_map=0)
with torch.no_grad():
    model(input_ids=torch.ones(1, 64, dtype=torch.long).cuda())
"""
VISION = """
import sys, diffusers, timm, torch, torchvision
is_pretrained = sys.argv[1] == "pretrained"
unet = diffusers.UNet2DModel
configuration = unet.load_config("pipeline/unet")
models = [
    unet.from_pretrained("pipeline", subfolder="unet") if is_pretrained else unet.from_config(configuration),
    timm.create_model("resnet18", pretrained=is_pretrained, num_classes=7),
    torchvision.models.resnet18(weights="DEFAULT" if is_pretrained else None),
]
models = [model.cuda() for model in models]
"""


@pytest.fixture(autouse=True)
def packages_and_a_model(memcast, monkeypatch, in_empty_folder, tmp_path):
    monkeypatch.setenv("PYTHONPATH", str(memcast.words[0].parents[1] / "packages/production/site-packages"))
    for name in ("HF_HOME", "TORCH_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    Path("model").mkdir()
    for name, fields in {"config": LLAMA, "tokenizer": TOKENIZER, "tokenizer_config": SPECIAL_TOKENS}.items():
        Path(f"model/{name}.json").write_text(json.dumps(fields))


def categories(profile):
    return {share["category"]: share["bytes"] for share in profile["peak_by_category"]}


def test_trl_trains_adapters_with_flash_attention(ask, root):
    script = (root / "examples/finetune.py", "--model_name_or_path", "model", "--max_steps", "3")
    profile = ask("estimate", "--", "python", *script)
    adapters = 2 * 16 * (4 * 2 * 1024 + 3 * (1024 + 2048))  # In float32.
    assert categories(profile)["parameters"] == 2 * WEIGHTS + 4 * adapters
    assert any("flash_attn" in each["text"] for each in profile["assumptions"])


@pytest.mark.parametrize("stage", [pytest.param(2, marks=pytest.mark.slow), 3])
def test_deepspeed_shards_the_optimizer(stage, ask):
    Path("zero.py").write_text(ZERO)
    profile = ask("estimate", "--rank", "0", "--", "torchrun", "--nproc-per-node=4", "zero.py", stage)
    assert categories(profile)["optimizer"] == pytest.approx(
        2 * 4 * WEIGHTS / 4, abs=2 * MIB
    )  # Two moments in float32.


def test_torchao_keeps_a_byte_for_each_weight_of_a_layer(ask):
    profile = ask("estimate", "--", "python", "-c", TORCHAO)
    # The embedding and the head stay in bfloat16.
    assert profile["curve"][-1]["model_bytes"] == pytest.approx(2 * WEIGHTS - LAYER_WEIGHTS, abs=MIB)


@pytest.mark.slow
def test_diffusers_timm_and_torchvision_need_no_weights(ask, peaks):
    Path("pipeline/unet").mkdir(parents=True)
    blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"], "block_out_channels": [64]}
    Path("pipeline/unet/config.json").write_text(json.dumps({"_class_name": "UNet2DModel", **blocks}))
    pretrained, plain = (ask("estimate", "--", "python", "-c", VISION, each) for each in ("pretrained", "plain"))
    assert peaks(pretrained) == peaks(plain)
    assert len(pretrained["warnings"]) == 3
