"""torch.export archives. Expected bytes are the arithmetic beside them."""

import json
import zipfile

import pytest
import torch
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.export import Dim

MIB = 2**20
INFERENCE = ["--mode", "inference"]


class Lambda(nn.Module):
    """Runs `function(self, x)`, and has the other arguments as its attributes."""

    def __init__(self, function, **attributes):
        super().__init__()
        self.function = function
        for name, value in attributes.items():
            setattr(self, name, value)

    def forward(self, x):
        return self.function(self, x)


def square():
    return torch.zeros(512, 512)


def leaves(profile):
    return [(row["module"], row["call"], row["type"]) for row in profile["modules"] if row["leaf"]]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("resnet50", ["--input-shape", "8x3x224x224"]),
        ("decoder", ["--input-shape", "2x64"] * 2),
        ("unet", ["--input-shape", "2x3x256x256", *INFERENCE]),
    ],
)
def test_both_kinds_of_file_give_the_same_leaves(name, options, memcast, zoo):
    scripted, exported = (memcast.json("estimate", zoo(name + suffix), *options) for suffix in (".pt", ".pt2"))
    assert leaves(exported) == leaves(scripted)


def test_every_command_takes_one(memcast, zoo, tmp_path):
    job = ["--input-shape", "Bx3x224x224", "--gpu", "t4"]
    memcast("strip", zoo("resnet50.pt2"), tmp_path / "small")
    largest = memcast.json("fit", tmp_path / "small", *job, "--headroom", "0%")["largest"]
    memcast("gate", zoo("resnet50.pt2"), *job, "--dimension", f"B={largest}")
    memcast("gate", zoo("resnet50.pt2"), *job, "--dimension", f"B={largest + 1}", status=1)
    assert "torch.export, exported" in memcast("inspect", zoo("resnet50.pt2")).stdout
    assert (tmp_path / "small").stat().st_size < MIB


class Pair(nn.Module):
    def forward(self, x, y):
        return x.view(x.size(0), -1, 4).sum() + y.sum()


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        ("65x8x2", "65x131", "dimension 0 of x is 65, and was exported for 3 to 64"),
        ("8x8x3", "8x17", "dimension 2 of x is 3, and was exported as fixed at 2"),
        ("8x8", "8x17", "x has 2 dimensions, and was exported with 3"),
        ("8x8x2", "9x17", "dimension 0 of y was exported as equal to dimension 0 of x"),
        ("8x8x2", "8x18", "only for inputs where y.size()[1] == (1 + 2*"),
    ],
)
def test_a_shape_outside_the_export_is_refused_with_the_remedy(x, y, cause, memcast, export):
    batch = Dim("batch", min=3, max=64)
    path = export(Pair(), torch.zeros(6, 8, 2), torch.zeros(6, 13), dynamic=[{0: batch}, {0: batch, 1: 2 * batch + 1}])
    memcast("estimate", path, "--input-shape", "8x8x2", "--input-shape", "8x17", *INFERENCE)
    error = memcast.refusal("estimate", path, "--input-shape", x, "--input-shape", y, *INFERENCE)
    assert cause in error
    assert "dynamic_shapes=" in error


def test_a_derived_size_keeps_its_range(memcast, export):
    path = export(nn.ReLU(), torch.zeros(8), dynamic=[{0: 2 * Dim("half", max=64)}])
    memcast("estimate", path, "--input-shape", "128", *INFERENCE)
    assert "to 128" in memcast.refusal("estimate", path, "--input-shape", "130", *INFERENCE)


def test_a_branch_on_a_size_holds_only_on_the_exported_side(memcast, export):
    model = Lambda(lambda self, x: x.repeat(9) if x.size(0) % 2 else x * (x.size(0) // 2) ** 0.5)
    path = export(model, torch.zeros(8), dynamic=[{0: Dim.DYNAMIC}])
    assert memcast.json("estimate", path, "--input-shape", "262144", *INFERENCE)["peak"]["allocated_bytes"] == 2 * MIB
    assert "only for inputs where" in memcast.refusal("estimate", path, "--input-shape", "7", *INFERENCE)


def tied():
    model = nn.Sequential(*(nn.Linear(512, 512, bias=False) for _ in range(3)))
    model[2].weight = model[0].weight
    return model


@pytest.mark.parametrize("where", [lambda: torch.device("cpu"), lambda: torch.device("meta"), FakeTensorMode])
def test_tied_weights_count_once_even_without_values(where, memcast, export):
    with where():
        model, example = tied(), square()
    profile = memcast.json("estimate", export(model, example))
    assert profile["curve"][0]["model_bytes"] == 2 * MIB
    assert profile["curve"][-1]["model_bytes"] == 4 * 2 * MIB
    assert profile["confidence"] == "exact"


def test_an_unused_weight_without_values_may_be_a_tie(memcast, export):
    with torch.device("meta"):
        model, example = (
            Lambda(lambda self, x: self.used(x), used=nn.Linear(512, 512), spare=nn.Linear(512, 512)),
            square(),
        )
    assert memcast.json("estimate", export(model, example))["confidence"] == "upper_bound"


def test_constants_and_buffers_count_in_their_own_dtypes(memcast, export):
    model = Lambda(
        lambda self, x: x + self.plain + self.flags + self.halves * self.scale,
        plain=square().double(),
        scale=torch.tensor(2.0),
    )
    model.register_buffer("flags", square().bool(), persistent=False)
    model.register_buffer("halves", square().bfloat16())
    loaded = memcast.json("estimate", export(model, square()), *INFERENCE)["curve"][0]["category_bytes"]
    assert loaded == {"buffers": MIB // 4 + MIB // 2, "constants": 2 * MIB, "inputs": MIB}


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", square())

    def forward(self, x):
        self.total.add_(x)
        return x[0] * 2


@pytest.mark.parametrize(
    ("finish", "peak"), [(lambda program: program, 2), (lambda program: program.run_decompositions({}), 3)]
)
def test_a_mutated_buffer_is_copied_back_where_the_graph_is_functional(finish, peak, memcast, export):
    profile = memcast.json("estimate", export(Counter(), square(), finish=finish), *INFERENCE)
    assert profile["peak"]["allocated_bytes"] == peak * MIB + 2048
    assert profile["phases"][-1]["end_allocated_bytes"] == 2 * MIB + 2048


class Nested(nn.Module):
    def forward(self, batch, pair, copies, *, mask=None):
        return {"sum": batch["ids"].repeat(copies) + pair[0].sum() + mask.sum(), "rest": [None, 3]}


def test_nested_inputs_bind_by_position_or_name(memcast, export):
    ids, one = torch.zeros(131072, dtype=torch.long), torch.zeros(1)
    path = export(Nested(), {"ids": ids, "note": "text"}, [one, None], 3, kwargs={"mask": one.bool()})
    by_name = [f"--input-shape={shape}" for shape in ("mask=1", "pair.0=1", "batch.ids=131072")]
    for options in ([], by_name, ["--input-shape=131072", "--input-shape=1", "--input-shape=1"]):
        profile = memcast.json("estimate", path, *options, *INFERENCE)
        assert [(each["name"], each["dtype"]) for each in profile["setup"]["inputs"]] == [
            ("batch.ids", "int64"),
            ("pair.0", "float32"),
            ("mask", "bool"),
        ]
        assert profile["modules"][0]["fwd_out_bytes"] == 3 * 131072 * 4
    assert "copies was exported as fixed at 3" in memcast.refusal(
        "estimate", path, *by_name, "--input", "copies=4", *INFERENCE
    )


def with_wrappers(self, x):
    with torch.no_grad():
        x = self.still(x).tanh()
    with torch.autocast("cpu", dtype=torch.bfloat16):
        x = self.cast(x)
    return self.after(x.float())


def test_the_grad_mode_and_autocast_wrappers_hold_inside_and_end(memcast, export):
    layers = {name: nn.Linear(512, 512, bias=False) for name in ("still", "cast", "after")}
    profile = memcast.json("estimate", export(Lambda(with_wrappers, **layers), square()), "--optimizer", "none")
    assert {row["module"]: row["fwd_out_bytes"] for row in profile["modules"] if row["leaf"]} == {
        "still": MIB,
        "cast": MIB // 2,
        "after": MIB,
    }
    assert profile["curve"][-2]["model_bytes"] == (3 + 2) * MIB  # `still` has no gradient.


def branching(condition):
    return Lambda(
        lambda self, x: torch.cond(
            condition(x), lambda y: y + 1, lambda y: y.repeat(4, 1).view(4, -1, 512).amax(0), (x,)
        )
    )


def test_cond_follows_a_size_and_takes_the_worse_side_of_a_value(memcast, export):
    path = export(branching(lambda x: x.size(0) > 1000), square(), dynamic=[{0: Dim.DYNAMIC}])
    for rows, peak in ((1024, 2 + 2), (512, 1 + 4 + 1)):
        profile = memcast.json("estimate", path, "--input-shape", f"{rows}x512", *INFERENCE)
        assert profile["peak"]["allocated_bytes"] == peak * MIB
    profile = memcast.json("estimate", export(branching(lambda x: x[0, 0] > 0), square()), *INFERENCE)
    assert (profile["confidence"], profile["peak"]["allocated_bytes"]) == ("upper_bound", (1 + 4 + 1) * MIB + 512)


def test_training_an_export_of_eval_mode_is_approximate(memcast, export):
    path = export(nn.Sequential(nn.Linear(512, 8), nn.Dropout()).eval(), square())
    assert memcast.json("estimate", path)["confidence"] == "approximate"


def test_an_operator_s_own_error_keeps_its_cause(memcast, export):
    assert "expected scalar type" in memcast.refusal(
        "estimate", export(tied(), square()), "--input-shape", "512x512:half"
    )


def editing(change):
    def edit(name, contents):
        if name != "models/model.json":
            return contents
        document = json.loads(contents)
        change(document, document["graph_module"]["graph"]["nodes"])
        return json.dumps(document)

    return edit


def replacing(record, new_contents):
    return lambda name, contents: new_contents(contents) if name == record else contents


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        (editing(lambda document, nodes: document["schema_version"].update(major=9)), 2, "of schema version 9"),
        (replacing("archive_version", lambda _: b"7"), 2, "of archive version 7"),
        (replacing("models/model.json", lambda text: text[:500]), 2, "cannot load"),
        (replacing("models/model.json", lambda _: b"[" * 100_000), 2, "cannot load"),
        (replacing("data/weights/weight_0", lambda contents: contents[:64]), 2, "out of bounds"),
        (editing(lambda document, nodes: document.pop("graph_module")), 2, "'graph_module' not found"),
        (editing(lambda document, nodes: nodes.reverse()), 2, "before making it"),
        (editing(lambda document, nodes: nodes[0]["inputs"].pop()), 2, "lacks weight"),
        (
            editing(lambda document, nodes: nodes[0].update(target="torch.ops.mine.kernel.default")),
            3,
            "torch.ops.mine.kernel",
        ),
        (editing(lambda document, nodes: nodes[0].update(target="torch.ops.higher_order.scan")), 3, "operator scan"),
    ],
)
def test_an_altered_archive_gets_a_clear_error(change, status, cause, memcast, export, rezip):
    assert cause in memcast.refusal("estimate", rezip(export(tied(), square()), change), status=status)


def test_a_truncated_compiled_or_old_archive_is_named(memcast, export):
    path = export(tied(), square())
    path.write_bytes(path.read_bytes()[:-5000])
    assert "cut short" in memcast.refusal("estimate", path)

    def refusal_of(records):
        with zipfile.ZipFile(path, "w") as archive:
            for name, text in records.items():
                archive.writestr(name, text)
        return memcast.refusal("estimate", path)

    package = {
        "m/archive_format": "pt2",
        "m/archive_version": "0",
        "m/.data/version": "6",
        "m/data/aotinductor/model/a.so": "",
    }
    assert "is an AOTInductor package" in refusal_of(package)
    assert "PyTorch 2.7 or before" in refusal_of({"serialized_exported_program.json": "{}", "version": "8.2"})


@pytest.mark.parametrize(("rows", "made"), [(8, 2), (16, 16)])
def test_a_choice_between_sizes(rows, made, memcast, export):
    choose = Lambda(lambda self, x: x.new_zeros(torch.sym_ite(x.size(0) > 8, +x.size(0), x.size(0) // 4), 512, 512))
    path = export(choose, torch.zeros(12), dynamic=[{0: Dim.DYNAMIC}])
    profile = memcast.json("estimate", path, "--input-shape", str(rows), *INFERENCE)
    assert profile["peak"]["allocated_bytes"] == made * MIB + 512


def test_unsigned_dtypes(memcast, export, rezip):
    def renumber(number):  # PyTorch 2.10 cannot write the wider ones.
        return lambda name, contents: contents.replace(b'"dtype": 28', b'"dtype": %d' % number)

    path = export(Lambda(lambda self, x: x.clone()), torch.zeros(512, 512, dtype=torch.uint16))
    for number, element_bytes in [(28, 2), (34, 4), (35, 8)]:
        profile = memcast.json("estimate", rezip(path, renumber(number)), *INFERENCE)
        assert profile["peak"]["allocated_bytes"] == 2 * 512 * 512 * element_bytes
