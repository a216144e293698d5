"""A Hugging Face configuration, against the plain script that a user would write."""

import http.server
import json
import threading

import pytest

SMALL = {"vocab_size": 2000, "hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2}
GROUPED = SMALL | {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 32, "dtype": "bfloat16"}
CONFIGS = {
    "llama": GROUPED,
    "qwen3": GROUPED,
    "mistral": GROUPED | {"sliding_window": 300},
    "gemma2": GROUPED | {"sliding_window": 128},
    "mixtral": GROUPED,
    "gpt2": {"vocab_size": 2000, "n_embd": 128, "n_layer": 2, "n_head": 4, "bos_token_id": 0, "eos_token_id": 0},
    "bert": SMALL | {"num_attention_heads": 4, "architectures": ["BertForMaskedLM"]},
}
PLAIN = """\
import sys, torch, transformers
config = transformers.AutoConfig.from_pretrained(".")
is_encoder = config.model_type == "bert"
model = (transformers.AutoModelForMaskedLM if is_encoder else transformers.AutoModelForCausalLM).from_config(config)
if sys.argv[1] == "lora":
    import peft
    model.gradient_checkpointing_enable()
    model = peft.get_peft_model(model, peft.LoraConfig(r=8, target_modules=["q_proj", "v_proj"]))
model.cuda()
ids = torch.randint(3, 2000, (4, 256)).cuda()
if sys.argv[1] in ("train", "lora"):
    optimizer = torch.optim.AdamW([each for each in model.train().parameters() if each.requires_grad])
    for _ in range(3):
        loss = model(input_ids=ids, labels=ids).loss
        loss.backward()
        del loss
        optimizer.step()
        optimizer.zero_grad()
elif is_encoder:
    with torch.no_grad():
        model.eval()(input_ids=ids)
else:
    count = int(sys.argv[1])
    model.eval().generate(ids, attention_mask=torch.ones_like(ids), min_new_tokens=count, max_new_tokens=count)
"""
SHAPE = ["--input-shape", "4x256"]


@pytest.fixture
def configure(tmp_path):
    def write(kind, **fields):
        (tmp_path / "config.json").write_text(json.dumps({"model_type": kind, **CONFIGS.get(kind, {}), **fields}))
        (tmp_path / "plain.py").write_text(PLAIN)
        return "config.json"

    return write


@pytest.mark.parametrize("kind", CONFIGS)
def test_training_and_serving_equal_the_plain_script(kind, ask, configure, peaks):
    training = ask("estimate", configure(kind), *SHAPE, "--optimizer", "adamw", "--steps", "3")
    assert peaks(training) == peaks(ask("estimate", "--", "python", "plain.py", "train"))
    serving = ask("estimate", ".", *SHAPE, "--mode", "inference", *([] if kind == "bert" else ["--new-tokens", "12"]))
    assert peaks(serving) == peaks(ask("estimate", "--", "python", "plain.py", "12"))
    assert "approximate" not in (training["confidence"], serving["confidence"])


def test_lora_with_checkpointing_equals_the_plain_script(ask, configure, peaks):
    options = [
        "--lora-rank",
        "8",
        "--lora-targets",
        "q_proj,v_proj",
        "--gradient-checkpointing",
        "--optimizer",
        "adamw",
    ]
    ours = ask("estimate", configure("llama"), *SHAPE, *options, "--steps", "3")
    assert peaks(ours) == peaks(ask("estimate", "--", "python", "plain.py", "lora"))


def test_a_long_text_has_the_cache_of_its_last_token(ask, configure, peaks):
    model = configure("llama", num_hidden_layers=4, num_key_value_heads=4, head_dim=256)
    ours = ask("estimate", model, *SHAPE, "--mode", "inference", "--new-tokens", "400")
    assert peaks(ours)[0] == pytest.approx(peaks(ask("estimate", "--", "python", "plain.py", "400"))[0], rel=0.02)
    cached = [tensor["shape"] for tensor in ours["peak_tensors"] if tensor["category"] == "kv_cache"]
    assert max(cached) == [4, 4, 256 + 399, 256]  # The last token is not fed back.


def test_advice_offers_the_model_s_own_checkpointing(ask, configure):
    options = [
        "--usable-memory",
        "330MiB",
        "--without",
        "allocator,fused,chunked-loss,precision,8bit,in-backward,split,qlora,cards",
        "--keep-output=false",
    ]
    advice = ask("advise", configure("llama", num_hidden_layers=12), "--input-shape", "8x1024", *options)
    assert [change["options"] for change in advice["plan"]["changes"]] == [["--gradient-checkpointing"]]


def test_qlora_with_an_8_bit_optimizer_equals_the_plain_script(ask, configure, peaks, tmp_path):
    options = ["--qlora", "--lora-rank", "8", "--optimizer", "adamw-8bit", "--steps", "3"]
    predicted = ask("estimate", configure("llama"), *SHAPE, *options)
    loading = """
import bitsandbytes, peft
model.save_pretrained("saved")
nf4 = {"bnb_4bit_quant_type": "nf4", "bnb_4bit_use_double_quant": True, "bnb_4bit_compute_dtype": torch.bfloat16}
quantization = transformers.BitsAndBytesConfig(load_in_4bit=True, **nf4)
model = type(model).from_pretrained("saved", quantization_config=quantization, device_map=0)
model = peft.prepare_model_for_kbit_training(model, use_gradient_checkpointing=False)
model = peft.get_peft_model(model, peft.LoraConfig(r=8))
"""
    plain = PLAIN.replace("\nmodel.cuda()\n", loading).replace("torch.optim.AdamW", "bitsandbytes.optim.AdamW8bit")
    (tmp_path / "plain.py").write_text(plain)
    assert peaks(predicted)[0] == peaks(ask("estimate", "--", "python", "plain.py", "train"))[0]


def parameters_in(profile):
    return next(share["bytes"] for share in profile["peak_by_category"] if share["category"] == "parameters")


def test_modules_that_must_stay_in_float32_do(ask, configure):
    model = configure("t5", vocab_size=256, d_model=128, d_ff=1024, num_layers=1, num_heads=2, decoder_start_token_id=0)
    half, brain = (
        ask("estimate", model, *SHAPE, "--mode", "inference", "--dtype", each) for each in ("float16", "bfloat16")
    )
    assert parameters_in(half) - parameters_in(brain) == 2 * 128 * 1024 * 2  # `wo`, in the encoder and the decoder.


@pytest.mark.parametrize(
    ("settings", "layers"),  # Of 2 x (2 x 128 x 128 + 2 x 64 x 128 + 3 x 128 x 256) = 294,912 weights.
    [
        ({"quant_method": "fp8", "weight_block_size": [128, 128]}, 294_912),
        ({"quant_method": "awq", "bits": 4, "group_size": 128}, 294_912 // 2 + 294_912 // 128 * 2.5),
        ({"quant_method": "gptq", "bits": 8, "group_size": 32}, 294_912 + 294_912 // 32 * 3 + 2 * 8 * 128 * 4),
    ],
    ids=["fp8", "awq", "gptq"],
)
def test_a_quantized_checkpoint_has_packed_weights(settings, layers, ask, configure):
    profile = ask(
        "estimate", configure("llama", quantization_config=settings), *SHAPE, "--lora-rank", "1", "--gpu", "h100"
    )
    weights = [
        each for each in profile["peak_tensors"] if each["category"] == "parameters" and "packed" in each["made_by"]
    ]
    assert sum(each["shape"][0] for each in weights) == pytest.approx(layers, abs=100)
    assert profile["confidence"] == "approximate"


def test_a_configuration_may_have_infinity_in_it(ask, configure):
    sizes = SMALL | {"num_heads": 4, "head_dim": 64, "n_groups": 1, "chunk_size": 16, "state_size": 8}
    spellings = [float("inf"), {"__float__": "Infinity"}]
    found = [
        ask("estimate", configure("mamba2", **sizes, time_step_limit=[0.0, each]), "--input-shape", "1x32")
        for each in spellings
    ]
    assert found[0]["peak"] == found[1]["peak"]


def test_the_dtype_of_a_text_model_within_another_counts(ask, configure):
    vision = {
        "model_type": "clip_vision_model",
        "hidden_size": 64,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
    }
    model = configure("llava", text_config=GROUPED | {"model_type": "llama"}, vision_config=vision)
    tensors = ask("estimate", model, *SHAPE, "--mode", "inference")["peak_tensors"]
    assert {each["dtype"] for each in tensors if each["category"] == "parameters"} == {"bfloat16"}


def test_a_loss_in_chunks_never_has_all_the_logits(ask, configure):
    job = (configure("llama", vocab_size=32768), "--input-shape", "8x1024", "--keep-output=false")
    logits = 8 * 1024 * 32768 * 4  # In float32.
    assert ask("estimate", *job)["peak"]["allocated_bytes"] > 2 * logits
    assert ask("estimate", *job, "--chunked-loss")["peak"]["allocated_bytes"] < logits / 2
    others = "allocator,fused,precision,8bit,checkpoint,in-backward,split,qlora,cards"
    advice = ask("advise", *job, "--usable-memory", logits, "--without", others)
    assert [change["options"] for change in advice["plan"]["changes"]] == [["--chunked-loss"]]


@pytest.mark.slow
def test_advice_shards_a_model_that_no_card_holds(ask, configure):
    model = configure("llama", hidden_size=512, intermediate_size=2048, num_hidden_layers=8)
    options = ["--optimizer", "adamw-fused", "--usable-memory", "220MiB", "--gradient-checkpointing"]
    advice = ask("advise", model, "--input-shape", "1x16", *options, "--without", "allocator,8bit,in-backward,qlora")
    # 29 million weights of 2 bytes, with gradients and two moments, are 220 MiB. Then come the workspaces.
    assert [change["options"] for change in advice["plan"]["changes"]] == [["--fsdp", "2"]]


@pytest.mark.parametrize(
    ("kind", "fields", "words", "text"),
    [
        ("custom", {"auto_map": {"AutoConfig": "trap.Config"}}, SHAPE, "does not know the architecture 'custom'"),
        ("vit", {}, SHAPE, "not a model of text"),
        ("gpt2", {}, ["--input-shape", "1x2000"], "up to 1024 tokens"),
        ("gpt2", {}, [], "--input-shape 4x2048"),
        ("gpt2", {}, [*SHAPE, "--new-tokens", "9"], "--mode inference"),
        ("gpt2", {}, [*SHAPE, "--revision", "v2"], "for a repository"),
        ("gpt2", {}, [*SHAPE, "--images", "1"], "needs a vision-language model"),
        ("bert", {}, [*SHAPE, "--chunked-loss"], "no loss for the next token"),
        ("gpt2", {}, [*SHAPE, "--loss", "mse"], "has its own loss"),
    ],
)
def test_a_configuration_that_will_not_do_says_why(kind, fields, words, text, memcast, configure, tmp_path):
    for name in ("trap", "torch"):
        (tmp_path / f"{name}.py").write_text("open('ran', 'w')")
    assert text in memcast.refusal("estimate", configure(kind, **fields), *words)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("code", "text"),
    [("GatedRepo", "gated repository"), ("RepoNotFound", "no repository"), (None, "cannot be reached")],
)
def test_a_repository_that_cannot_be_read_says_why(code, text, memcast, tmp_path):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(403 if code == "GatedRepo" else 404)
            self.send_header("X-Error-Code", code)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        variables = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path),
            "NO_PROXY": "127.0.0.1",
        }
        message = memcast.refusal(
            "estimate", "hf:some/model", *SHAPE, env=variables | {"HF_HUB_OFFLINE": "" if code else "1"}
        )
        hub.shutdown()
    assert text in message


def test_a_gate_explains_a_higher_lora_rank_in_two_rows(memcast, tmp_path):
    config = GROUPED | {"model_type": "llama", "num_hidden_layers": 12}
    (tmp_path / "config.json").write_text(json.dumps(config))
    gate = ("gate", "config.json", *SHAPE, "--gradient-checkpointing", "--baseline", "baseline.json")
    memcast(*gate, "--lora-rank", "16", "--update-baseline")
    report = memcast(*gate, "--lora-rank", "64", status=1).stdout
    rows = [" ".join(line.split()) for line in report.partition("by category")[2].splitlines()[2:4]]
    # In each layer, q_proj is 128 by 128 and v_proj 128 by 64. 48 more ranks of floats are 12 * 448 * 48 * 4 bytes.
    assert rows == ["optimizer +2.0 MiB", "parameters +1008.0 KiB"]
    assert "layers.*.self_attn.q_proj.lora_A.default ×12" in report  # noqa: RUF001
