"""What only an installed package does. The other tests here run each kind of job from it."""

import json
import re

MODULE = """
import json, memcast, torch
model, inputs = torch.nn.Linear(1024, 1024, bias=False), (torch.zeros(256, 1024),)
torch.export.save(torch.export.export(model, inputs), "model.pt2")
print(json.dumps([memcast.__file__, memcast.estimate(model, inputs, mode="inference")["phases"][0]]))
"""
METADATA = """
import importlib.metadata as m, json
own = m.distribution("memcast")
print(json.dumps([m.version("torch").partition("+")[0], own.version, own.requires[0], own.read_text("WHEEL")]))
"""
WEIGHTS_AND_INPUT = 4 * (1024 + 256) * 1024


def test_a_module_and_this_release_s_export_of_it(memcast, program):
    package, loaded = json.loads(program("python")("-c", MODULE).stdout)
    assert "site-packages" in package
    assert loaded["end_allocated_bytes"] == WEIGHTS_AND_INPUT
    profile = memcast.json("estimate", "model.pt2", "--mode", "inference")
    assert (profile["confidence"], profile["phases"][0]["end_allocated_bytes"]) == ("exact", WEIGHTS_AND_INPUT)


def test_it_measures(memcast, root, zoo):
    job = ("validate", zoo("mlp.pt"), "--input-shape", "8x128", "--tolerance", "0%")
    assert "null GPU" in memcast.under(root / "tests/null-gpu/run")(*job).stdout


def test_it_requires_its_own_pytorch_and_has_a_tag_that_an_index_takes(program):
    torch, version, requirement, about = json.loads(program("python")("-c", METADATA).stdout)
    assert (version.endswith(f".{torch}"), requirement) == (True, f"torch=={torch}")
    assert re.search(r"^Tag: py3-none-manylinux_2_\d+_x86_64$", about, re.MULTILINE)
