"""What only an installed package does. test_figures.py runs both kinds of job from it."""

import json

MODULE = """
import json, memcast, torch
model, inputs = torch.nn.Linear(1024, 1024, bias=False), (torch.zeros(256, 1024),)
torch.export.save(torch.export.export(model, inputs), "model.pt2")
print(json.dumps([memcast.__file__, memcast.estimate(model, inputs, mode="inference")["phases"][0]]))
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
