"""Models that read values. Each figure is the arithmetic beside it, or the null GPU's where that is said."""

import importlib.util
import sys
import textwrap
from functools import partial

import pytest
import torch
from torch import nn

MIB = 1 << 20
INFERENCE = ("--mode", "inference")
X = ("--input-shape", "262144")  # One MiB.

SOURCE = """\
import torch
class Model(torch.nn.Module):
    def forward(self, {arguments}):
{body}
"""
FIRST_LINE = 4


@pytest.fixture
def script(tmp_path, save):
    """Scripts the body of `forward` in a file model.py. Further arguments become attributes or buffers."""

    def script_body(body, arguments="x", **attributes):
        path = tmp_path / "model.py"
        path.write_text(
            SOURCE.format(arguments=arguments, body=textwrap.indent(textwrap.dedent(body).strip(), " " * 8))
        )
        spec = importlib.util.spec_from_file_location(tmp_path.name, path)
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        model = module.Model()
        for name, value in attributes.items():
            (model.register_buffer if isinstance(value, torch.Tensor) else partial(setattr, model))(name, value)
        return save(model)

    return script_body


def kept(profile):
    """What the outputs of an inference take."""
    return profile["phases"][-1]["end_allocated_bytes"] - profile["phases"][0]["end_allocated_bytes"]


def assumed(profile):
    return [(assumption["source"], assumption["text"]) for assumption in profile["assumptions"]]


@pytest.mark.parametrize(
    "three",
    [
        "int(torch.arange(3, device=x.device).sum())",
        "int(torch.tensor([1, 3, 2], device=x.device).max().item())",
        "int(self.sizes.t()[1, 0] - 2)",
        "int(torch.full([4], x.size(0), device=x.device).cpu()[2]) // 65536 - 1",
        "torch.jit.annotate(list[int], self.sizes.cumsum(0)[1].tolist())[0]",
        "torch.nonzero(self.sizes > 1).size(0)",
        "torch.unique(self.sizes.clamp(max=5)).size(0)",
        "3 if torch.equal(self.sizes, self.sizes * 1) else 9",
    ],
)
def test_values_that_follow_from_constants_and_shapes_are_real(three, memcast, script):
    path = script(f"return x.repeat({three})", sizes=torch.tensor([[1, 5], [2, 7]]))
    profile = memcast.json("estimate", path, *X, *INFERENCE)
    assert kept(profile) == 3 * MIB
    assert profile["confidence"] == "exact"


def test_writes_through_views_are_followed_and_data_spoils_them(memcast, script):
    body = """
        counts = torch.zeros(2, 2, device=x.device)
        before = counts + 1
        counts[:, 1] += 2
        counts[0, 0] = {}
        return x.repeat(int(counts.sum() + before.sum()))"""
    assert kept(memcast.json("estimate", script(body.format("1")), *X, *INFERENCE)) == (2 + 2 + 1 + 4) * MIB
    for data in ("x[0]", "x[0].item()", "torch.rand(1, device=x.device)[0]"):
        error = memcast.refusal("estimate", script(body.format(data)), *X, *INFERENCE, status=3)
        assert f"model.py:{FIRST_LINE + 4}" in error
        assert "knows no bound" in error


def test_an_input_has_values_only_if_they_are_stated(memcast, script):
    job = ("estimate", script("return x.repeat(1 + int(lengths.max()))", "x, lengths"), *INFERENCE, *X, "--input-shape")
    for fill, copies in (("fill=4", 5), ("zeros", 1)):
        profile = memcast.json(*job, f"8:int64:{fill}")
        assert (profile["confidence"], kept(profile)) == ("exact", copies * MIB)
    assert "8:int64:fill=128" in memcast.refusal(*job, "8:int64", status=3)


def test_weights_counters_and_unread_buffers_are_data(memcast, script):
    branch = "return x.repeat(4) if bool(self.state.sum() > 1000) else x + 1"
    for body, state in (
        (branch, torch.zeros(1)),
        (branch, torch.zeros(4096, dtype=torch.long)),
        (f"self.state += 1\n{branch}", torch.zeros(1, dtype=torch.long)),
    ):
        profile = memcast.json("estimate", script(body, state=state), *X, *INFERENCE)
        assert (profile["confidence"], kept(profile)) == ("upper_bound", 4 * MIB)


@pytest.mark.parametrize(
    ("expression", "size"),
    [
        ("x[x > 0]", MIB),
        ("x.masked_select(x > 0)", MIB),
        ("torch.nonzero(x.view(512, 512))", 262144 * 2 * 8),
        ("torch.unique(x)", MIB),
        ("x[x > 0], x[x <= 0]", 2 * MIB),
        ("x.new_zeros(int((x > 0).sum()))", MIB),
        # However the data picks among three labels, there are no more than three.
        ("x.repeat(torch.unique((torch.arange(1000, device=x.device) % 3)[x[:1000] > 0]).size(0))", 3 * MIB),
    ],
)
def test_a_size_that_depends_on_data_is_taken_at_its_largest(expression, size, memcast, script):
    profile = memcast.json("estimate", script(f"return {expression}"), *X, *INFERENCE)
    assert kept(profile) == size
    assert (f"model.py:{FIRST_LINE}", "a size that depends on values is taken at its largest") in assumed(profile)
    assert profile["confidence"] == "upper_bound"


# The null GPU's peaks, with the same expression on the same zeros.
@pytest.mark.parametrize(
    ("expression", "shape", "peak"),
    [
        ("torch.nonzero(x)", "4000000:bool", 4_015_616),
        ("torch.nonzero(x.t())", "1000x300", 2_405_376),
        ("x.masked_select(x[0] > 0)", "1000x300", 1_505_792),
        ("torch.unique(x)", "400000:int64", 9_724_416),
        ("torch.unique(x, return_inverse=True, return_counts=True)", "400000", 14_542_848),
        ("torch.unique(x, return_inverse=True)", "400000:bool", 3_601_920),
        ("torch.unique_consecutive(x, return_inverse=True, return_counts=True)", "400000", 9_609_728),
        ("torch.equal(x, x + 1)", "1000x300", 2_701_824),
        ("torch.bincount(x, minlength=100000)", "400000:int64", 4_000_256),
        ("torch.repeat_interleave(x, output_size=777777)", "400000:int64", 12_622_336),
    ],
)
def test_kernels_that_read_values_allocate_as_on_the_null_gpu(expression, shape, peak, memcast, script):
    profile = memcast.json("estimate", script(f"return {expression}"), "--input-shape", f"{shape}:zeros", *INFERENCE)
    assert profile["peak"]["allocated_bytes"] == peak


@pytest.mark.parametrize(
    "expression", ["x.new_zeros(4, x.size(0) - count)", "x.repeat(4) if count == 0 else x.new_zeros(count)"]
)
def test_a_count_that_is_no_bound_gives_its_worse_extreme_and_says_so(expression, memcast, script):
    profile = memcast.json("estimate", script(f"count = x[x > 0].size(0)\nreturn {expression}"), *X, *INFERENCE)
    assert profile["confidence"] == "approximate"
    assert profile["peak"]["allocated_bytes"] >= (1 + 4) * MIB
    assert any(source == f"model.py:{FIRST_LINE}" and "grow" in text for source, text in assumed(profile))


@pytest.mark.parametrize(
    "body",
    [
        "return x.new_zeros(4, x[x > 0].size(0) - x[x > 1].size(0))",
        "above = x[x > 0].size(0)\nbelow = x[x < 0].size(0)\nreturn x.repeat(4) if above + below == 0 else x",
    ],
)
def test_counts_shrink_against_each_other_and_together(body, memcast, script):
    profile = memcast.json("estimate", script(body), *X, *INFERENCE)
    assert (profile["confidence"], kept(profile)) == ("approximate", 4 * MIB)


def test_a_workspace_that_moves_to_another_product_is_no_growth(memcast, script):
    layers = {name: nn.Linear(64, 64) for name in ("one", "other")}
    path = script("y, mask = self.one(x), x[:, 0] > 0\ny[mask] = self.other(x[mask])\nreturn y", **layers)
    assert memcast.json("estimate", path, "--input-shape", "512x64")["confidence"] == "upper_bound"


def test_an_error_that_a_bound_may_have_caused_is_not_blamed_on_the_model(memcast, script):
    assert "in place of the real one" in memcast.refusal(
        "estimate", script("return x[x > 0].view(7)"), *X, *INFERENCE, status=3
    )


@pytest.mark.parametrize("condition", ["x.sum() > 0", "not x.any()", "x.max().item() * 2 > 1", "torch.equal(x, -x)"])
def test_a_branch_on_data_takes_its_worse_side(condition, memcast, script):
    profile = memcast.json("estimate", script(f"if {condition}:\n    x = x.repeat(4)\nreturn x + 1"), *X, *INFERENCE)
    assert (profile["confidence"], profile["peak"]["allocated_bytes"]) == ("upper_bound", (1 + 4 + 4) * MIB)
    assert assumed(profile) == [(f"model.py:{FIRST_LINE}", "a branch on a value takes its worse side")]


def test_each_pass_of_a_loop_chooses_anew(memcast, script):
    body = """
        copies = 1
        for i in range(3):
            if bool(x[i] > 0) == (i == 1):
                copies *= 2
        return x.repeat(copies)"""
    assert kept(memcast.json("estimate", script(body), *X, *INFERENCE)) == 2**3 * MIB


def test_optimizer_state_counts_for_both_sides_of_a_branch(memcast, script):
    layers = {name: nn.Linear(512, 512, bias=False) for name in ("one", "other")}
    path = script("return self.one(x) if x.sum() > 0 else self.other(x)", **layers)
    profile = memcast.json("estimate", path, "--input-shape", "1x512")
    assert profile["confidence"] == "upper_bound"
    assert profile["curve"][-1]["model_bytes"] == 2 * 4 * MIB  # Each weight, its gradient and Adam's two moments.

    profile = memcast.json("estimate", path, "--input-shape", "1x512", "--optimizer-in-backward")
    assert profile["curve"][-1]["model_bytes"] >= 2 * 3 * MIB


def test_a_way_that_fails_after_a_bound_is_left_out_and_named(memcast, script):
    body = "x = x[x > 0]\nreturn x.view(7) if x.sum() > 0 else x.repeat(2)"
    profile = memcast.json("estimate", script(body), *X, *INFERENCE)
    assert (profile["confidence"], kept(profile)) == ("approximate", 2 * MIB)
    assert any("is left out" in text for _, text in assumed(profile))


@pytest.mark.parametrize("expression", ["y.cumprod(-1)", "y + torch.normal(y, y.exp())"])
def test_a_flag_that_an_operator_reads_is_a_branch(expression, memcast, script):
    path = script(f"y = self.layer(x)\nreturn {expression}", layer=nn.Linear(64, 64))
    profile = memcast.json("estimate", path, "--input-shape", "512x64")
    assert profile["confidence"] != "exact"
    assert (f"model.py:{FIRST_LINE + 1}", "a branch on a value takes its worse side") in assumed(profile)


def test_a_padded_batch_stays_dense_in_a_transformer_encoder(memcast, script):
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(64, 4, batch_first=True), 1)
    path = script("return self.encoder(x, src_key_padding_mask=x[:, :, 0] > 0)", encoder=encoder)
    profile = memcast.json("estimate", path, "--input-shape", "32x128x64", *INFERENCE)
    assert profile["confidence"] == "approximate"
    assert any("stay dense" in text for _, text in assumed(profile))


@pytest.mark.parametrize(
    ("body", "state"),
    [
        ("self.state += 1\nreturn x.repeat(4) if self.state > 10 else x", 0),
        ("self.state.append(x + 1)\nreturn x", [torch.zeros(1)]),
        ("self.state = torch.cat([self.state, x])\nreturn x", torch.zeros(1)),
    ],
)
def test_an_attribute_that_every_step_changes_makes_the_estimate_approximate(body, state, memcast, script):
    profile = memcast.json("estimate", script(body, state=state), *X, *INFERENCE)
    assert profile["confidence"] == "approximate"
    assert "the attribute state" in assumed(profile)[0][1]


def test_an_attribute_that_has_settled_does_not(memcast, script):
    path = script("self.state = min(self.state + 1, 3)\nreturn x.repeat(self.state)", state=0)
    profile = memcast.json("estimate", path, *X, *INFERENCE, "--steps", "4")
    assert (profile["confidence"], kept(profile)) == ("exact", 3 * MIB)


def test_checks_are_assumed_to_pass_however_many_there_are(memcast, script):
    body = """
        for _ in range(100):
            assert not torch.isnan(x).any() and x.min().item() >= 0, "bad input"
            if (x > 9).any():
                raise ValueError("too large: {}".format(x.repeat(64).max().item()))
        return x + 1"""
    profile = memcast.json("estimate", script(body), *X, *INFERENCE)
    assert (profile["confidence"], profile["peak"]["allocated_bytes"]) == ("upper_bound", 2 * MIB)
    assert assumed(profile) == [(f"model.py:{FIRST_LINE + n}", "a check on values is assumed to pass") for n in (1, 2)]


def test_a_number_that_reaches_no_size_needs_no_assumption(memcast, script):
    body = "print(float(x.mean()))\nreturn x / (x.max().item() + 1), x.sum().item()"
    profile = memcast.json("estimate", script(body), *X, *INFERENCE)
    assert (profile["confidence"], kept(profile)) == ("exact", MIB)


@pytest.mark.parametrize(
    "body",
    [
        "while x.max() > 1:\n    x = x / 2",
        "while not x.max() < 1:\n    x = x / 2",
        "for i in range(7):\n    if x[i] > 0:\n        x = x + 1",
    ],
)
def test_too_many_ways_through_the_branches_end_in_exit_3(body, memcast, script):
    error = memcast.refusal("estimate", script(f"{body}\nreturn x"), *X, *INFERENCE, status=3)
    assert "more than 64 ways" in error


class Picks(nn.Module):
    def forward(self, x):
        return x[x > 0] * 2


def test_an_exported_size_that_depends_on_data_is_bounded_too(memcast, tmp_path):
    torch.export.save(torch.export.export(Picks(), (torch.zeros(262144),)), tmp_path / "picks.pt2")
    profile = memcast.json("estimate", tmp_path / "picks.pt2", *INFERENCE)
    assert (profile["confidence"], kept(profile)) == ("upper_bound", MIB)
