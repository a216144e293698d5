"""What `fit` and `estimate` say fits, held against the null GPU at that capacity."""

import pytest

DECODER = ["--input-shape", "Bx1024:int64"] * 2


@pytest.mark.parametrize(
    ("model", "options", "mebibytes"),
    [
        ("decoder.pt", DECODER, 15_000),
        ("resnet50.pt", ["--input-shape", "Bx3x224x224"], 6000),
        ("bert_traced.pt", ["--input-shape", "Bx512:int64", "--autocast", "bfloat16"], 9000),
    ],
)
def test_the_answer_runs_and_the_next_size_does_not(model, options, mebibytes, memcast, zoo, on_null_gpu):
    as_measured = ["--loss", "mean", "--runtime", "script", "--keep-output=false"]
    room = ["--usable-memory", f"{mebibytes}MiB", "--headroom", "0%"]
    largest = memcast.json("fit", zoo(model), *options, *as_measured, *room)["largest"]
    for size, fits in ((largest, True), (largest + 1, False)):
        job = ["measure", zoo(model), *options, "--dimension", f"B={size}"]
        assert on_null_gpu(memcast).json(*job, env={"NULL_GPU_MEMORY_MIB": str(mebibytes)})["fits"] == fits


def test_a_job_whose_live_bytes_fit_runs_out_on_both(memcast, zoo, on_null_gpu):
    job = [zoo("decoder.pt"), *DECODER, "--dimension", "B=8", "--autocast", "bfloat16", "--steps", "3"]
    predicted = memcast.json("estimate", *job, "--usable-memory", "9700MiB")
    assert predicted["peak"]["allocated_bytes"] < 9700 * 2**20
    assert not predicted["fits"]
    assert not on_null_gpu(memcast).json("measure", *job, env={"NULL_GPU_MEMORY_MIB": "9700"})["fits"]
