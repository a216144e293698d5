import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import torch

MIB = 2**20


@pytest.fixture
def measure_mlp(memcast, zoo, on_null_gpu):
    command = on_null_gpu(memcast)
    command.words += ("measure", zoo("mlp.pt"), "--input-shape", "8x128")
    return command


def test_a_profile_says_where_and_when_it_was_measured(measure_mlp, memcast, tmp_path):
    file = tmp_path / "measured.json"
    report = measure_mlp("--json", file, "--svg", tmp_path / "time.svg", "--axis", "time").stdout
    profile = json.loads(file.read_text())
    device = profile["measurement"]["device"]
    assert (profile["kind"], profile["origin"], profile["setup"]["gpu"]) == ("measured", "null GPU", "a100-80gb")
    assert (device["torch"], device["cuda"], device["cudnn"]) == ("2.10.0", "12.9", "9.10.2")
    seconds = [point["seconds"] for point in profile["curve"]]
    assert seconds == sorted(seconds)
    assert seconds[-1] > 0
    assert "Measured on the null GPU" in report
    assert len(re.findall(r"^ +[12] +([\d.]+ MiB +){3}<1%$", report, re.MULTILINE)) == 2
    assert " s</text>" in (tmp_path / "time.svg").read_text()
    assert memcast("report", file).stdout == report
    assert "\nsteps," in memcast("report", file, "--csv", "-").stdout


def test_retries_are_counted_and_a_smaller_batch_is_advised(root, memcast, zoo, on_null_gpu, tmp_path):
    expected = json.loads((root / "tests/reference/expected.json").read_text())["setup/mobilenet-retries"]
    job = ["measure", zoo("mobilenet_v3_large.pt"), "--input-shape", "32x3x224x224", "--steps", "3"]
    report = on_null_gpu(memcast)(*job, "--json", tmp_path / "a.json", env={"NULL_GPU_MEMORY_MIB": "1550"}).stdout
    profile = json.loads((tmp_path / "a.json").read_text())
    assert profile["fits"]
    assert profile["malloc_retries"] == expected["malloc_retries"] > 0
    assert "Use a smaller batch" in report
    assert on_null_gpu(memcast).json(*job, "--usable-memory", "1550MiB")["phases"] == expected["phases"]


def test_running_out_of_memory_is_a_result(measure_mlp):
    # Layer 3 has 64 MiB of weights. They fit in 150 MiB, and so does forward, but not their gradient as well.
    profile = measure_mlp.json(env={"NULL_GPU_MEMORY_MIB": "150"})
    failure = profile["out_of_memory"]
    assert not profile["fits"]
    assert (failure["step"], failure["phase"], failure["module"]) == (1, "backward", "3")
    assert failure["requested_bytes"] == 64 * MIB
    assert profile["measurement"]["out_of_memory_events"] == 1
    assert (profile["curve"][-1]["module"], profile["curve"][-1]["edge"]) == ("3", "before")


def test_running_out_while_loading_leaves_an_empty_curve(measure_mlp, tmp_path):
    pictures = ["--svg", tmp_path / "a.svg", "--html", tmp_path / "a.html"]
    report = measure_mlp(*pictures, env={"NULL_GPU_MEMORY_MIB": "32"}).stdout
    assert report.startswith("Ran out of memory")
    assert "It failed in loading" in report


def test_the_sampling_monitor_can_miss_a_peak_and_says_so(measure_mlp):
    synchronized = measure_mlp.json()
    sampled = measure_mlp.json("--monitor", "async", "--interval", "3600s")
    assert sampled["confidence"] == "approximate"
    for exact, polled in zip(synchronized["curve"], sampled["curve"], strict=True):
        assert polled["end_allocated_bytes"] == exact["end_allocated_bytes"]
        assert polled["peak_allocated_bytes"] <= exact["peak_allocated_bytes"]
    # Adam's temporaries come and go between two boundaries.
    assert sampled["peak"]["allocated_bytes"] < synchronized["peak"]["allocated_bytes"]


def test_the_fusing_executor_is_measured_as_plain_pytorch_runs_it(memcast, zoo, on_gpu, record):
    job = [zoo("encoder.pt"), "--input-shape", "32x256x512", "--steps", "3"]
    fused = on_gpu(memcast).json("measure", *job, "--runtime", "fused")
    assert fused["setup"]["runtime"] == "fused"
    assert fused["phases"] == record(*job, "--runtime", "fused")["phases"]
    assert fused["phases"] != on_gpu(memcast).json("measure", *job)["phases"]


def test_a_program_adds_an_observer_and_uses_the_monitors(install, program, memcast, zoo, on_null_gpu, tmp_path):
    _, examples = install("cuda", ["common", "measure"])
    samples = tmp_path / "samples.json"
    lines = on_null_gpu(program(examples / "observer_example"))(zoo("mlp.pt"), "8x128", samples).stdout.splitlines()
    assert lines[:3] == [f"synchronized {64 * MIB}", f"each millisecond {64 * MIB}", "each hour 0"]

    forward = [f"{edge} forward {layer}" for layer in range(6) for edge in ("before", "after")]
    backward = [f"{edge} backward {layer}" for layer in reversed(range(6)) for edge in ("before", "after")]
    events = [line.rpartition(" ")[0] if line.startswith("after forward") else line for line in lines[3:-2]]
    assert events == [*forward, *backward, "end of step 1", *forward, *backward, "end of step 2"]

    # The outer monitor keeps its peak, though the inner ones reset the allocator's.
    profile = on_null_gpu(memcast).json("measure", zoo("mlp.pt"), "--input-shape", "8x128")
    assert lines[-2:] == [f"whole run {profile['peak']['allocated_bytes']}", "samples 1"]
    assert lines[4] == f"after forward 0 {profile['curve'][2]['peak_allocated_bytes']}"
    assert json.loads(samples.read_text())["mem_stats"] == [profile["peak"]["allocated_bytes"]]


def test_a_snapshot_from_pytorch_converts_to_its_peak(root, program, on_null_gpu, cuda_python, tmp_path):
    script = """
import sys, torch
before = torch.empty(2**20, device="cuda")
torch.cuda.memory._record_memory_history()
kept = torch.empty(2**24, device="cuda").add(1)[:100].clone()
torch.cuda.memory._dump_snapshot(sys.argv[1])
"""
    on_null_gpu(cuda_python)("-c", script, tmp_path / "snapshot.pickle")
    convert = program(sys.executable, "-m", "memcast.convert_trace")
    convert(tmp_path / "snapshot.pickle", tmp_path / "a.json", env={"PYTHONPATH": str(root / "python")})
    sizes = json.loads((tmp_path / "a.json").read_text())["mem_stats"]
    assert (sizes[0], max(sizes), sizes[-1]) == (4 * MIB, (4 + 64 + 64) * MIB, 4 * MIB + 512)


def test_errors_name_the_module_and_come_once(memcast, zoo, on_null_gpu):
    error = on_null_gpu(memcast).refusal("measure", zoo("mlp.pt"), "--input-shape", "8x64")
    assert re.match(r"memcast: error: 0 \(.*\): mat1 and mat2 shapes", error)


def test_it_says_whether_the_gpu_the_driver_or_the_build_is_missing(
    measure_mlp, memcast, program, has_real_card, tmp_path
):
    assert "there is no GPU" in measure_mlp.refusal(env={"CUDA_VISIBLE_DEVICES": ""})
    job = measure_mlp.words[2:]
    if not has_real_card and not os.environ.get("LD_PRELOAD"):
        assert "there is no NVIDIA driver" in memcast.refusal(*job)
    assert "there is no CUDA build" in program(shutil.copy(memcast.words[0], tmp_path)).refusal(*job)


def test_a_program_cannot_link_both_libraries(root, program, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
cmake_minimum_required(VERSION 3.25)
project(both CXX)
add_subdirectory("{root}" memcast)
add_executable(both "{root}/examples/estimate.cpp")
target_link_libraries(both PRIVATE memcast::estimate memcast::measure)
""")
    prefix = Path(os.environ["CUDA_PYTHON"]).parent.parent
    done = program("cmake")(
        "-S", tmp_path, "-B", tmp_path / "build", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}", status=1
    )
    assert "INTERFACE_MEMCAST_DEVICE" in done.stderr


def test_measuring_runs_until_the_figures_have_settled(memcast, zoo, on_null_gpu):
    job = [zoo("decoder.pt"), *["--input-shape", "8x1024:int64"] * 2, "--autocast", "bfloat16", "--keep-output"]
    measured = on_null_gpu(memcast).json("measure", *job)
    assert measured["phases"] == memcast.json("estimate", *job)["phases"]
    assert measured["peak"] == on_null_gpu(memcast).json("measure", *job, "--steps", "6")["peak"]


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("while True:\n    x = x.t()", 3, "--limit iterations"),
        ('torch.save(x, "{}")', 2, "may not read or write files"),
    ],
)
def test_a_measured_model_is_held_to_the_limits(line, status, cause, memcast, on_null_gpu, tmp_path):
    model = torch.jit.script(type(f"Fresh{status}", (torch.nn.Identity,), {})())  # A class takes each method once.
    model.define(f"def act(self, x):\n  {line.format(tmp_path / 'written')}\n  return x\n")
    torch.jit.save(model, tmp_path / "model.pt")
    job = [
        "measure",
        tmp_path / "model.pt",
        "--input-shape",
        "8x8",
        "--mode",
        "inference",
        "--method",
        "act",
        "--limit",
        "iterations=1000",
    ]
    assert cause in on_null_gpu(memcast).refusal(*job, status=status)
    assert not (tmp_path / "written").exists()


def test_the_option_wins_over_the_allocator_s_variable(measure_mlp):
    environment = {"PYTORCH_ALLOC_CONF": "expandable_segments:True"}
    assert measure_mlp.json(env=environment)["setup"]["allocator"] == "expandable_segments:True"
    assert measure_mlp.json("--allocator", "", env=environment)["peak"] == measure_mlp.json()["peak"]
