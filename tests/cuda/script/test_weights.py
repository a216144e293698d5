"""Loading without weights, against the same job with them."""

import hashlib
import http.server
import json
import os
import shutil
import threading
from pathlib import Path

import pytest

COMMIT = "a" * 40
SMALL = {
    "vocab_size": 2000,
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
SAVE = f"""
import peft, torch, transformers
for kind, fields in (("llama", {{"tie_word_embeddings": True}}), ("mixtral", {{"num_key_value_heads": 2}})):
    config = transformers.AutoConfig.for_model(kind, **{SMALL}, **fields)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(kind, max_shard_size="2MB")
peft.get_peft_model(model, peft.LoraConfig(r=64, target_modules=["q_proj"])).save_pretrained("adapter")
"""
LOAD = """
import sys, torch, transformers
model = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1], device_map="auto", dtype=torch.float16)
assert model.config.name_or_path == sys.argv[1]
if sys.argv[2:]:
    import peft
    model = peft.PeftModel.from_pretrained(model, sys.argv[2])
"""


@pytest.fixture(scope="session")
def saved(tmp_path_factory, program):
    folder = tmp_path_factory.mktemp("saved")
    program(os.environ["CUDA_PYTHON"])("-c", SAVE, cwd=folder)
    return folder


@pytest.fixture
def copy(saved):
    def without(name, *patterns):
        return shutil.copytree(saved / name, name, ignore=shutil.ignore_patterns(*patterns))

    return without


@pytest.fixture
def load(ask):
    return lambda *words, options=(), **more: ask("estimate", *options, "--", "python", "-c", LOAD, *words, **more)


@pytest.mark.parametrize(("name", "gone"), [("llama", "*.safetensors"), ("mixtral", "*.safetensors*")])
def test_a_folder_with_a_configuration_loads_as_its_checkpoint_does(name, gone, load, saved, copy, peaks):
    hollow, real = load(copy(name, gone)), load(saved / name)
    assert (peaks(hollow), hollow["peak_by_category"]) == (peaks(real), real["peak_by_category"])
    assert (hollow["confidence"], real["warnings"]) == ("exact", [])
    assert "made up from its configuration" in hollow["warnings"][0]


@pytest.mark.slow
def test_an_adapter_needs_only_its_configuration(load, saved, copy, peaks):
    hollow = load(saved / "mixtral", copy("adapter", "*.safetensors"))
    assert peaks(hollow) == peaks(load(saved / "mixtral", saved / "adapter"))


@pytest.mark.parametrize("lost", ["a shard", "a trainer's weights", "the folder"])
def test_a_missing_checkpoint_stays_an_error(lost, memcast, copy):
    if lost == "a shard":
        copy("llama", "model-00001-*")
    if lost == "a trainer's weights":
        Path(copy("llama", "*.safetensors*"), "trainer_state.json").write_text("{}")
    assert "Error" in memcast("estimate", "--", "python", "-c", LOAD, "./llama", status=2).stderr


@pytest.mark.cold
def test_the_hub_s_cache_needs_only_the_configuration(load, saved, cache_repository, peaks):
    cache_repository(Path("hub"), "some/model", json.loads((saved / "llama/config.json").read_text()))
    variables = {"HF_HUB_CACHE": str(Path("hub").resolve())}
    assert peaks(load("some/model", env=variables)) == peaks(load(saved / "llama"))


@pytest.fixture
def hub(saved, tmp_path):
    """Serves the saved Llama as some/model. Gives the variables that lead there, and the bytes sent of each file."""
    folder, sent = saved / "llama", {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            path = self.path.partition("?")[0]
            file = folder / path.rpartition("/")[2]
            if "/tree/" in path:
                files = [
                    {"type": "file", "path": each.name, "size": each.stat().st_size, "oid": "0"}
                    for each in folder.iterdir()
                ]
                body = json.dumps(files).encode()
            elif path.startswith("/api/"):
                names = [{"rfilename": each.name} for each in folder.iterdir()]
                body = json.dumps({"id": "some/model", "sha": COMMIT, "siblings": names}).encode()
            else:
                body = file.read_bytes() if file.exists() else b""
            if "Range" in self.headers:
                body = body[: int(self.headers["Range"].partition("-")[2]) + 1]
            self.send_response(200 if body else 404)
            headers = {
                "X-Repo-Commit": COMMIT,
                "ETag": f'"{hashlib.sha1(body).hexdigest()}"',
                "Content-Length": len(body),
            }
            for name, value in (headers | ({} if body else {"X-Error-Code": "EntryNotFound"})).items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command == "GET":
                sent[file.name] = sent.get(file.name, 0) + self.wfile.write(body)

        do_GET = do_HEAD = answer

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        yield {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "home"), "NO_PROXY": "127.0.0.1"}, sent
        server.shutdown()


@pytest.mark.cold
def test_only_headers_are_fetched_and_a_later_run_needs_no_network(load, saved, hub, peaks):
    variables, sent = hub
    fetched = load("some/model", options=["--allow-network", "--allow-writes"], env=variables)
    shards = list((saved / "llama").glob("*.safetensors"))
    assert len(shards) > 1
    for shard in shards:  # The length of the header, and then that again with the header.
        assert sent[shard.name] == 8 + 8 + int.from_bytes(shard.read_bytes()[:8], "little")
    assert not list(Path("home").rglob("*.safetensors"))

    sent.clear()
    later = load("some/model", env=variables)
    assert peaks(fetched) == peaks(later) == peaks(load(saved / "llama"))
    assert (sent, fetched["warnings"], later["warnings"]) == ({}, [], [])


@pytest.mark.cold
def test_a_file_that_the_script_may_keep_is_real_and_one_that_it_may_read_is_doubted(ask, saved, hub):
    shard = min((saved / "llama").glob("*.safetensors"))
    job = f"""
import shutil, torch, huggingface_hub
shutil.copy(huggingface_hub.hf_hub_download("some/model", "{shard.name}"), "kept")
torch.ones(1).cuda()
"""
    hollow = ask("estimate", "--allow-network", "--", "python", "-c", job, env=hub[0])
    assert (hollow["confidence"], ask("estimate", "--", "python", "-c", job, env=hub[0])["fits"]) == (
        "approximate",
        True,
    )
    ask("estimate", "--allow-network", "--allow-writes", "--", "python", "-c", job, env=hub[0])
    assert Path("kept").read_bytes() == shard.read_bytes()


@pytest.mark.cold
@pytest.mark.slow
def test_a_repository_is_taken_at_its_latest_commit(ask, saved, hub, cache_repository):
    cache_repository(Path("home/hub"), "some/model", {"model_type": "llama", **SMALL, "num_hidden_layers": 1})
    Path("home/hub/models--some--model/snapshots", "0" * 40, "tokenizer.json").write_text("{}")
    job = ("--input-shape", "1x8", "--mode", "inference")
    assert ask("estimate", "hf:some/model", *job, env=hub[0])["peak"] == ask("estimate", saved / "llama", *job)["peak"]


def test_no_kernels_are_fetched_unasked(load, copy):
    Path("kernels.py").touch()  # The package with which transformers would.
    assert "without fused kernels from the Hub" in load(copy("llama", "*.safetensors*"))["warnings"][0]


def test_the_values_of_made_up_weights_are_not_taken_for_zeros(ask, copy):
    job = LOAD + "kept = torch.empty(int(model.lm_head.weight[:4, :4].count_nonzero()) << 24, device='cuda')"
    profile = ask("estimate", "--", "python", "-c", job, copy("llama", "*.safetensors*"))
    assert profile["peak"]["allocated_bytes"] > 16 * 4 << 24  # Any of the 16 weights may be other than zero.
