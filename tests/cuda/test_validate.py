"""The prediction against the measuring executable, and that against plain PyTorch."""

import json

import pytest

JOBS = {
    "demo.pt": ["--input-shape", "8x128:int64"],
    "resnet50.pt": ["--input-shape", "32x3x224x224"],
    "decoder.pt": ["--input-shape", "8x1024:int64", "--input-shape", "8x1024:int64"],
    "bert_traced.pt": ["--input-shape", "8x512:int64"],
    "llama.pt2": ["--input-shape", "8x512:int64"],
}


def column(profile, *keys):
    return [[point[key] for key in keys] for point in profile["curve"]]


@pytest.mark.parametrize("mode", ["train", "inference"])
@pytest.mark.parametrize("model", JOBS)
def test_the_curves_agree_and_watching_changes_nothing(model, mode, memcast, zoo, on_gpu, record, tmp_path):
    job = [zoo(model), *JOBS[model], "--mode", mode]
    files = {name: tmp_path / f"{name}.json" for name in ("measured", "predicted")}
    saving = ["--measured", files["measured"], "--predicted", files["predicted"]]
    comparison = on_gpu(memcast).json("validate", *job, "--tolerance", "0.1%", *saving)
    measured, predicted = (json.loads(file.read_text()) for file in files.values())

    assert comparison["passed"]
    assert comparison["setup_changes"] == []
    place = ("step", "phase", "module", "call", "edge")
    assert column(measured, *place, "model_bytes") == column(predicted, *place, "model_bytes")
    if measured["origin"] == "null GPU":
        figures = ("peak_allocated_bytes", "end_allocated_bytes", "peak_reserved_bytes")
        assert column(measured, *figures) == column(predicted, *figures)
    assert measured["phases"] == record(*job)["phases"]


SETUPS = {
    "demo.pt": "--optimizer adamw-fused --clip-gradients --keep-gradients --accumulate 2 --freeze first.words "
    "--allocator roundup_power2_divisions:[1:2,4:4,>:8],max_split_size_mb:21",
    "resnet50.pt": "--loss cross-entropy --channels-last --checkpoint layer?.* --autocast float16",
    "llama.pt2": "--checkpoint *.layers.* --optimizer adam-loop --optimizer-in-backward --attention math --loss mse "
    "--allocator expandable_segments:True",
}


@pytest.mark.parametrize("model", SETUPS)
def test_the_set_ups_are_measured_as_they_are_predicted(model, memcast, zoo, on_null_gpu):
    job = [zoo(model), *JOBS[model], *SETUPS[model].split()]
    measured, predicted = on_null_gpu(memcast).json("measure", *job), memcast.json("estimate", *job)
    keys = ("micro_batch", "phase", "module", "edge", "model_bytes", "peak_allocated_bytes", "peak_reserved_bytes")
    assert column(measured, *keys) == column(predicted, *keys)


def test_validate_predicts_for_the_card_that_it_finds(memcast, zoo, on_null_gpu, tmp_path):
    job = [zoo("demo.pt"), *JOBS["demo.pt"], "--dtype", "bfloat16", "--predicted", tmp_path / "predicted.json"]
    report = on_null_gpu(memcast)("validate", *job, "--tolerance", "0%", env={"NULL_GPU_CARD": "h100-80gb"}).stdout
    assert report.startswith("Agree within 0%")
    assert "A is demo.pt (null GPU)" in report
    assert json.loads((tmp_path / "predicted.json").read_text())["setup"]["gpu"] == "h100-80gb"


def test_both_run_out_of_memory_in_the_same_place(memcast, zoo, on_null_gpu, tmp_path):
    job = [zoo("mlp.pt"), "--input-shape", "8x128", "--tolerance", "0%"]
    files = [tmp_path / "measured.json", tmp_path / "predicted.json"]
    on_null_gpu(memcast)(
        "validate", *job, "--measured", files[0], "--predicted", files[1], env={"NULL_GPU_MEMORY_MIB": "150"}
    )
    measured, predicted = (json.loads(file.read_text())["out_of_memory"] for file in files)
    for key in ("step", "phase", "module", "allocated_bytes", "reserved_bytes"):
        assert measured[key] == predicted[key]


def test_hooks_on_eager_models_read_the_predicted_forward_curve(root, memcast, on_null_gpu, cuda_python):
    report = on_null_gpu(cuda_python)(root / "tests/reference/check_curve.py", *memcast.words).stdout
    assert "TinyClassifier: 70 forward points: 66 equal, 4 traced to names" in report
    assert "Decoder: 402 forward points: 402 equal" in report


def test_a_file_traced_on_cuda_is_estimated_without_a_driver(memcast, on_null_gpu, cuda_python, tmp_path):
    script = """
import sys, torch
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.shift = torch.nn.Linear(512, 512), torch.ones(512, device="cuda")
    def forward(self, batch):
        x = batch["x"] * batch["mask"]
        return self.layer(x) + torch.arange(x.size(1), device=x.device) + self.shift
example = {name: torch.zeros(4, 512, device="cuda") for name in ("x", "mask")}
torch.jit.save(torch.jit.trace(Model().cuda(), (example,), check_trace=False), sys.argv[1])
"""
    on_null_gpu(cuda_python)("-c", script, tmp_path / "model.pt")
    job = [tmp_path / "model.pt", "--input-shape", "batch.x=512x512", "--input-shape", "batch.mask=512x512:ones"]
    profile = memcast.json("estimate", *job)
    assert profile["confidence"] == "exact"
    assert not any("names the CPU" in warning for warning in profile["warnings"])
    assert on_null_gpu(memcast).json("measure", *job)["phases"] == profile["phases"]
    assert [each["name"] for each in memcast.json("estimate", job[0])["setup"]["inputs"]] == ["batch.x", "batch.mask"]
