import json


def test_a_moved_install_runs_and_a_program_builds_against_it(install, program, root, zoo, tmp_path):
    tree, examples = install(".", ["common", "estimate"])
    expected = json.loads((root / "tests/reference/expected.json").read_text())["core/mlp"]["peak"]["allocated_bytes"]
    installed = program(tree / "bin/memcast")
    assert "with LibTorch 2." in installed("--version").stdout
    assert (
        installed.json("estimate", zoo("mlp.pt"), "--input-shape", "8x128", cwd=tmp_path)["peak"]["allocated_bytes"]
        == expected
    )
    # The null GPU and the hooks have moved with it: they are what tells that this PyTorch has no CUDA.
    assert "has no CUDA" in installed.refusal("estimate", "--", "python", "-c", "import torch")
    assert program(examples / "estimate_example")(zoo("mlp.pt"), "8x128").stdout.startswith(
        f"a100-80gb: {expected} bytes, fits"
    )
