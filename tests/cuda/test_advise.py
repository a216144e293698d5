"""Plain eager PyTorch runs the plans, on a null GPU that has no more memory than the budget."""

import json

import pytest

MIB = 2**20
JOB = ["--input-shape", "16x1024:int64", "--input-shape", "16x1024:int64", "--gpu", "t4"]


@pytest.mark.parametrize("budget", [[], ["--max-peak", "9GiB"]])
def test_a_plan_for_the_decoder_runs_within_its_budget(budget, root, memcast, zoo, on_null_gpu, cuda_python):
    advice = memcast.json("advise", zoo("decoder.pt"), *JOB, *budget)
    plan, setup = advice["plan"], advice["plan"]["setup"]
    usable = advice["budget_bytes"] - (plan["device_bytes"] - plan["reserved_bytes"])
    options = [f"--input-shape={each['shape'][0]}x1024:int64" for each in setup["inputs"]]
    options += [f"--{key}={setup[key]}" for key in ("optimizer", "autocast", "accumulate") if setup[key]]
    options += [f"--checkpoint={','.join(setup.get('checkpoint', []))}", "--runtime=eager"]
    options += ["--optimizer-in-backward"] if setup.get("optimizer_in_backward") else []
    environment = {
        "NULL_GPU_CARD": "t4",
        "NULL_GPU_MEMORY_MIB": str(usable // MIB),
        "PYTORCH_CUDA_ALLOC_CONF": setup.get("allocator", ""),
    }
    run = on_null_gpu(cuda_python)(root / "tests/reference/record.py", "decoder.pt", *options, env=environment)
    recorded = json.loads(run.stdout)
    assert recorded["malloc_retries"] == 0
    assert recorded["peak"]["allocated_bytes"] == pytest.approx(plan["allocated_bytes"], rel=0.005)
