"""The HTML page in headless Chromium, and the SVG."""

import json
import pickle
from xml.etree import ElementTree

import pytest
import torch
from playwright.sync_api import expect
from torch import nn

HOSTILE = "</script><b>"
MIB = 2**20
GIB = 2**30
LAYERS = "base_model.model.model.layers"


@pytest.fixture
def open_page(browser):
    """Fails the test on any console message, error or request for another file."""
    troubles = []

    def open_file(path, width=1200, **options):
        page = browser.new_page(viewport={"width": width, "height": 900}, **options)
        page.set_default_timeout(10_000)
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(str(error)))
        page.on("request", lambda request: request.url == path.as_uri() or troubles.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_file
    assert troubles == []


@pytest.fixture
def profile(memcast, zoo):
    return memcast.json("estimate", zoo("demo.pt"), "--input-shape", "8x128")


@pytest.fixture
def draw(memcast, tmp_path):
    def draw_documents(*documents, form="html", status=0):
        files = [tmp_path / f"{index}.json" for index in range(len(documents))]
        for file, document in zip(files, documents, strict=True):
            file.write_text(json.dumps(document))
        memcast("report" if len(files) == 1 else "compare", *files, f"--{form}", tmp_path / f"a.{form}", status=status)
        return tmp_path / f"a.{form}"

    return draw_documents


def tensor(size, category, module, **fields):
    layout = {"shape": [size // 2], "dtype": "bfloat16"}
    return {"bytes": size, "category": category, "module": module, "phase": "forward", **layout, **fields}


def frame(caller, file, line, author="user"):
    return {"caller": caller, "file": file, "line": line, "function": "f", "author": author}


@pytest.fixture
def frozen(profile):
    """Invented: 32 layers with 384 + 128 MiB of frozen weights and 16 MiB of activations, and 512 MiB of logits.

    So 16 GiB stay, and the peak is 17 GiB. Each of the 64 calls returns 256 MiB, and few of those are kept.
    """
    library = "transformers/models/a_model_with_a_long_name/modeling_a_model_with_a_long_name.py"
    frames = [
        frame(None, "train.py", 7),
        frame(None, "train.py", 20),
        frame(1, "torch/nn/modules/module.py", 1, "pytorch"),
        frame(2, "peft/wrapper.py", 2, "library"),
        frame(3, library, 3, "library"),
        frame(None, "train.py", 21),
    ]
    weight = {"made_by": "weight", "kept_by": "kept by the model", "source": "train.py:7", "stack": 0}
    saved = {"made_by": "scaled_dot_product_attention", "source": "train.py:20", "library_source": f"{library}:3"}
    tensors = [
        tensor(512 * MIB, "activations", "base_model.model.head", made_by="linear", source="train.py:21", stack=5)
    ]
    calls = []
    for layer in range(32):
        for part, size in {"mlp": 384 * MIB, "attention": 128 * MIB}.items():
            tensors.append(tensor(size, "parameters", f"{LAYERS}.{layer}.{part}", **weight))
            figures = {f"{name}_bytes": 0 for name in ["fwd_tmp", "fwd_scratch", "bwd_out", "bwd_tmp"]}
            calls.append(
                {"module": tensors[-1]["module"], "call": 0, "type": "T", "fwd_out_bytes": 256 * MIB, **figures}
            )
        reason = f"saved for ScaledDotProductEfficientAttentionBackward0 of {LAYERS}.{layer}.mlp"
        tensors.append(tensor(16 * MIB, "activations", f"{LAYERS}.{layer}.attention", kept_by=reason, stack=4, **saved))
    curve = [
        {
            "step": 1,
            "phase": "forward",
            "edge": "after",
            "peak_allocated_bytes": 16 * GIB + activations,
            "peak_reserved_bytes": 17 * GIB + 32 * MIB,
            "model_bytes": 16 * GIB,
            "category_bytes": {"parameters": 16 * GIB, "activations": activations},
        }
        for activations in [0, GIB // 2, GIB, 0]
    ]
    peak = {"allocated_bytes": 17 * GIB, "active_bytes": 17 * GIB, "reserved_bytes": 17 * GIB + 32 * MIB}
    finding = {
        "cause": "logits",
        "bytes": 512 * MIB,
        "text": "Kept by `out`.",
        "fix": "Drop it.",
        "source": "train.py:21",
    }
    parts = {"peak_tensors": tensors, "frames": frames, "modules": calls, "curve": curve, "findings": [finding]}
    return profile | parts | {"peak": peak}


def rows_of(page, title):
    rows = page.locator("section", has=page.get_by_role("heading", name=title)).locator("tr")
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))")


def box(page, name):
    return page.locator(".flame button", has=page.locator(".name").get_by_text(name, exact=True))


def share_of(page, name):
    return box(page, name).bounding_box()["width"] / page.locator(".flame").bounding_box()["width"]


def drag(page, start, stop):
    area = page.locator("svg").bounding_box()
    page.mouse.move(area["x"] + start * area["width"], area["y"] + 200)
    page.mouse.down()
    page.mouse.move(area["x"] + stop * area["width"], area["y"] + 200)
    page.mouse.up()


def test_a_module_s_name_stays_text(memcast, open_page, tmp_path):
    model = nn.Sequential()
    model.add_module(HOSTILE, nn.Linear(512, 512))
    torch.jit.save(torch.jit.script(model), tmp_path / "<!--<script>.pt")
    pictures = ["--html", tmp_path / "a.html", "--svg", tmp_path / "a.svg"]
    memcast("estimate", tmp_path / "<!--<script>.pt", "--input-shape", "4096x512", *pictures)
    page = open_page(tmp_path / "a.html")
    page.locator(".peak").hover(force=True)
    expect(page.locator(".tooltip")).to_contain_text(HOSTILE)
    expect(page.locator(".tree")).to_contain_text(HOSTILE)
    expect(page.locator(".flame")).to_contain_text(HOSTILE)
    expect(page.locator("b")).to_have_count(0)
    assert HOSTILE in "".join(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())


def test_the_page_stacks_the_categories_and_tells_each_point(profile, draw, open_page):
    page = open_page(draw(profile))
    expect(page.locator("h1")).to_contain_text("Fits on a100-80gb")
    expect(page.locator(".layer")).to_have_count(
        len({key for point in profile["curve"] for key in point["category_bytes"]})
    )
    expect(page.locator("figcaption")).to_contain_text("above the chart")
    page.locator(".peak").hover(force=True)
    expect(page.locator(".tooltip")).to_contain_text(f"after backward of {profile['peak_at']['module']}")
    expect(page.locator(".tooltip")).to_contain_text(f"allocated{profile['peak']['allocated_bytes'] / 2**20:.1f} MiB")
    page.get_by_role("button", name="Show all").click()
    assert sum(int(row[1]) for row in rows_of(page, "Tensors alive")[1:]) == len(profile["peak_tensors"])


def test_dragging_zooms_and_the_button_resets(profile, draw, open_page):
    page = open_page(draw(profile))
    drag(page, 0.1, 0.2)
    expect(page.locator("svg")).not_to_contain_text("backward 2")
    page.get_by_role("button", name="Reset zoom").click()
    expect(page.locator("svg")).to_contain_text("backward 2")


def test_the_module_tree_sorts_and_opens(profile, draw, open_page):
    tree = open_page(draw(profile)).locator(".tree")
    first_child = tree.locator("tr").nth(2)
    tree.get_by_role("button", name="fwd_out").click()
    expect(first_child).to_contain_text("wide")
    expect(first_child).to_contain_text("4.0 MiB")  # Its largest call returns 8x128 tokens of 1024 floats.
    expect(tree).to_contain_text("1 GELU")
    tree.get_by_role("button", name="wide").click()
    expect(tree).not_to_contain_text("1 GELU")
    tree.page.keyboard.press("Enter")
    expect(tree).to_contain_text("1 GELU")
    tree.get_by_role("button", name="module").click()
    expect(first_child).to_contain_text("(its own)")


@pytest.mark.parametrize(("scheme", "paper"), [("light", "rgb(255, 255, 255)"), ("dark", "rgb(13, 17, 23)")])
def test_the_page_follows_the_colour_scheme(scheme, paper, profile, draw, open_page):
    expect(open_page(draw(profile), color_scheme=scheme).locator("body")).to_have_css("background-color", paper)


def test_a_comparison_overlays_both_curves_above_their_difference(memcast, zoo, profile, draw, open_page):
    larger = memcast.json("estimate", zoo("demo.pt"), "--input-shape", "16x128")
    page = open_page(draw(profile, larger, status=1))
    expect(page.locator("svg .line")).to_have_count(2)
    expect(page.locator(".difference")).to_be_visible()
    expect(page.locator("section", has_text="Different set-ups")).to_contain_text("ids = 16x128:int64")


def test_thinning_keeps_a_spike_against_points_and_against_time(draw, open_page):
    sizes = [1024] * 50_000
    sizes[31_415] = 2**30
    samples = {"time_stamps": [index**2 / 1e6 for index in range(len(sizes))], "mem_stats": sizes}
    page = open_page(draw(samples))
    for _ in range(2):
        top = page.locator(".layer").evaluate("path => path.getBBox().y")
        assert top == pytest.approx(float(page.locator(".peak").get_attribute("cy")), abs=0.1)
        page.get_by_label("Against time").check()
    expect(page.locator(".time").last).to_have_text("2500 s")

    picture = ElementTree.parse(draw(samples, form="svg")).getroot()
    area = picture.find("{*}path[@fill]").get("d")
    assert f"V{picture.find('{*}circle').get('cy')}H" in area
    assert area.count("H") < 1000


def test_the_page_of_a_huge_model_stays_small(memcast, zoo, open_page, tmp_path):
    shapes = ["--input-shape", "2x1024"] * 2
    memcast("estimate", zoo("decoder_65b.pt"), *shapes, "--html", tmp_path / "a.html")
    page = open_page(tmp_path / "a.html")
    expect(page.locator("h1")).to_contain_text("Does not fit")
    assert page.locator("*").count() < 1000
    assert max(path.get_attribute("d").count("H") for path in page.locator(".layer").all()) < 1200
    drag(page, 0.6, 0.62)
    page.locator("svg").hover()
    expect(page.locator(".tooltip")).to_contain_text("blocks.")


def test_with_checkpoints_backward_keeps_its_label_and_no_rise_passes_the_peak(memcast, zoo, open_page, draw):
    profile = memcast.json("estimate", zoo("decoder.pt"), *["--input-shape", "8x1024"] * 2, "--checkpoint", "blocks.*")
    page = open_page(draw(profile))
    assert {"backward 1", "backward 2"} <= set(page.locator("svg text").all_text_contents())
    headings, root_row = (row.locator("th, td").all_inner_texts() for row in page.locator(".tree tr").all()[:2])
    number, unit = root_row[headings.index("highest rise")].split()
    assert 0 < float(number) * {"MiB": 2**20, "GiB": 2**30}[unit] < profile["peak"]["allocated_bytes"]


def test_the_findings_follow_the_terminal_s_headline(memcast, frozen, draw, open_page, tmp_path):
    page = open_page(draw(frozen))
    expect(page.locator("h1")).to_have_text(memcast("report", tmp_path / "0.json").stdout.splitlines()[0])
    expect(page.locator("header + .findings p")).to_have_text(
        ["512.0 MiB at train.py:21", "Kept by out.", "Fix: Drop it."]
    )
    expect(open_page(draw(frozen | {"findings": []})).locator(".findings")).to_have_count(0)


def test_findings_lines_and_tensors_stay_text(frozen, draw, open_page):
    frozen["findings"][0] |= {"text": f"`{HOSTILE}`", "fix": HOSTILE, "source": HOSTILE}
    frozen["frames"][5] |= {"file": HOSTILE, "function": HOSTILE}
    frozen["peak_tensors"][0] |= {"made_by": HOSTILE, "kept_by": HOSTILE, "source": HOSTILE, "module": "__proto__"}
    page = open_page(draw(frozen))
    expect(page.locator(".findings p")).to_contain_text([HOSTILE] * 3)
    page.get_by_role("button", name="By source line").click()
    box(page, f"{HOSTILE}:21").click()
    expect(page.locator(".flame-details")).to_contain_text(f"{HOSTILE}:21 {HOSTILE}")
    expect(page.locator("b")).to_have_count(0)


def test_tensors_that_repeat_are_one_row_with_their_line(frozen, draw, open_page):
    rows = rows_of(open_page(draw(frozen)), "Tensors alive")[1:]
    assert sorted((size, count, line.split()[0]) for size, count, *_, line in rows) == [
        ("12.0 GiB", "32", "train.py:7"),
        ("4.0 GiB", "32", "train.py:7"),
        ("512.0 MiB", "1", "train.py:21"),
        ("512.0 MiB", "32", "train.py:20"),
    ]


@pytest.mark.parametrize("width", [1400, 1000, 375])
def test_no_column_is_clipped(width, frozen, draw, open_page):
    page = open_page(draw(frozen), width=width)
    too_wide = "nodes => nodes.filter(node => node.scrollWidth > node.clientWidth).map(node => node.textContent)"
    assert page.locator("html, section" + (", .scrolls" if width > 800 else "")).evaluate_all(too_wide) == []


def test_no_line_crosses_the_peak_s_label(frozen, draw, open_page):
    frozen["setup"]["usable_bytes"] = 17 * GIB + 64 * MIB  # This line and the reserved one run just above the peak.
    page = open_page(draw(frozen))
    label = page.locator(".peak-label").evaluate("text => text.getBBox().y + text.getBBox().height")
    assert label <= min(page.locator("svg path").evaluate_all("paths => paths.map(path => path.getBBox().y)"))

    picture = open_page(draw(frozen, form="svg"))
    label = picture.locator("text", has_text="peak 17.0").evaluate("text => text.getBBox().y + text.getBBox().height")
    assert label <= min(picture.locator("path").evaluate_all("paths => paths.map(path => path.getBBox().y)"))


def test_what_varies_above_frozen_weights_gets_the_height_and_the_axis_says_so(frozen, draw, open_page):
    page = open_page(draw(frozen))

    def share_of_activations():
        both, weights = page.locator(".layer").evaluate_all("paths => paths.map(path => path.getBBox().height)")
        return 1 - weights / both

    assert share_of_activations() > 0.75
    axis = {"0 B", "16.25 GiB", "The first 15.9 GiB are not to scale"}  # An eighth of 1 GiB below 16.
    assert axis <= set(page.locator("svg text").all_text_contents())
    page.get_by_label("To scale from zero").check()
    assert share_of_activations() == pytest.approx(1 / 17, abs=0.002)
    expect(page.locator("svg")).not_to_contain_text("not to scale")
    assert axis <= set(ElementTree.parse(draw(frozen, form="svg")).getroot().itertext())


def test_the_axis_of_a_job_that_varies_is_whole(profile, draw, open_page):
    expect(open_page(draw(profile)).locator(".break")).to_have_count(0)


def test_the_tree_opens_at_the_merged_layers_and_sums_only_the_peak(frozen, draw, open_page):
    page = open_page(draw(frozen))
    headings, *rows = rows_of(page, "Modules")
    assert [(row[0], row[1], row[headings.index("fwd_out")]) for row in rows] == [
        ("base_model.model", "17.0 GiB", "256.0 MiB"),
        ("model.layers.* \N{MULTIPLICATION SIGN}32", "16.5 GiB", "256.0 MiB"),
        ("mlp T", "12.0 GiB", "256.0 MiB"),
        ("attention T", "4.5 GiB", "256.0 MiB"),
        ("head", "512.0 MiB", "0 B"),
    ]
    page.get_by_label("Merge numbered modules").uncheck()
    page.locator(".tree").get_by_role("button", name="model.layers").click()
    assert ["31", "528.0 MiB"] in [row[:2] for row in rows_of(page, "Modules")]


def test_numbered_modules_of_another_build_stay_apart(frozen, draw, open_page):
    frozen["peak_tensors"].append(tensor(GIB, "parameters", f"{LAYERS}.0.router"))
    rows = [row[:2] for row in rows_of(open_page(draw(frozen)), "Modules")]
    assert ["{1, 2, 3, …} \N{MULTIPLICATION SIGN}31", "16.0 GiB"] in rows  # 528 MiB each.
    assert ["0", "1.5 GiB"] in rows


def test_the_flame_graph_zooms_and_leaves_out_a_category(frozen, draw, open_page):
    page = open_page(draw(frozen))
    assert share_of(page, "mlp") == pytest.approx(12 / 17, abs=0.002)
    box(page, "attention").click()
    expect(box(page, "mlp")).to_have_count(0)
    assert share_of(page, f"weight {64 * MIB}:bfloat16 \N{MULTIPLICATION SIGN}32") == pytest.approx(4 / 4.5, abs=0.002)
    box(page, "the peak").click()
    page.get_by_label("parameters").uncheck()
    expect(box(page, "the peak, without parameters")).to_contain_text("1.0 GiB")
    assert share_of(page, "head") == pytest.approx(0.5, abs=0.002)


def test_the_flame_graph_by_line_skips_pytorch_and_a_library_s_wrappers(frozen, draw, open_page):
    page = open_page(draw(frozen))
    page.get_by_role("button", name="By source line").click()
    assert share_of(page, "train.py:7") == pytest.approx(16 / 17, abs=0.002)
    box(page, "train.py:20").click()
    expect(page.locator(".flame .name")).to_contain_text(["the peak", "train.py:20", "long_name.py:3", "scaled_dot"])
    expect(page.locator(".flame button")).to_have_count(4)
    expect(page.locator(".flame .library")).to_contain_text("by way of peft/wrapper.py:2")


def test_the_flame_graph_works_by_keyboard(frozen, draw, open_page):
    page = open_page(draw(frozen))
    page.get_by_label("activations").focus()
    for key in ["Tab", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator(".flame [aria-current]:focus")).to_contain_text("attention")
    expect(page.locator(".flame-details")).to_contain_text("4.5 GiB, 26% of the peak")
    page.keyboard.press("Escape")
    expect(page.locator(".flame [aria-current]:focus")).to_contain_text("layers.*")
    page.keyboard.press("Tab")
    expect(page.locator(".flame :focus")).to_have_count(0)


def test_others_never_hold_most_of_a_flame_graph(frozen, draw, open_page):
    tensors = [tensor(MIB, "activations", "head", made_by=f"operator {index}") for index in range(200)]
    page = open_page(draw(frozen | {"peak_tensors": tensors}))
    others = page.locator(".flame .others").first
    assert others.bounding_box()["width"] <= page.locator(".flame").bounding_box()["width"] / 2


def test_endless_paths_and_stacks_are_cut_short(frozen, draw, open_page):
    frames = [frame(line - 1 if line else None, "deep.py", line) for line in range(50_000)]
    tensors = [tensor(MIB, "activations", "a." * 50_000 + "b", source="deep.py:49999", stack=49_999)]
    page = open_page(draw(frozen | {"peak_tensors": tensors, "frames": frames}))
    page.get_by_role("button", name="By source line").click()
    expect(page.locator(".flame .name")).to_contain_text(["(outer calls)", "deep.py:49999"])


def test_a_comparison_names_the_categories_lines_and_modules_that_differ(frozen, draw, open_page):
    adapters = [tensor(MIB, "optimizer", f"{LAYERS}.{layer}.mlp", source="train.py:30") for layer in range(32)]
    page = open_page(draw(frozen, frozen | {"peak_tensors": frozen["peak_tensors"] + adapters}))
    assert rows_of(page, "Categories that differ")[1:] == [["optimizer", "+32.0 MiB"]]
    assert rows_of(page, "Lines that differ")[1:] == [["train.py:30", "+32.0 MiB"]]
    assert rows_of(page, "Modules that differ")[1][:2] == [f"{LAYERS}.*.mlp \N{MULTIPLICATION SIGN}32", "+32.0 MiB"]


@pytest.fixture
def snapshot(tmp_path):
    """Line 5 makes three tensors of 2 MiB, and line 9 one of 4 MiB."""
    events = [{"action": "segment_alloc", "addr": GIB, "size": 20 * MIB, "stream": 0, "frames": []}]
    blocks = []
    for line, size in [(5, 2 * MIB)] * 3 + [(9, 4 * MIB)]:
        address = GIB + sum(block["size"] for block in blocks)
        frames = [{"filename": "train.py", "line": line, "name": "main"}]
        events.append({"action": "alloc", "addr": address, "size": size, "stream": 0, "frames": frames})
        blocks.append(
            {"address": address, "size": size, "requested_size": size, "state": "active_allocated", "frames": frames}
        )
    blocks.append({"address": GIB + 10 * MIB, "size": 10 * MIB, "requested_size": 0, "state": "inactive", "frames": []})
    segment = {
        "device": 0,
        "address": GIB,
        "total_size": 20 * MIB,
        "stream": 0,
        "segment_type": "large",
        "blocks": blocks,
    }
    (tmp_path / "a.pickle").write_bytes(pickle.dumps({"segments": [segment], "device_traces": [events]}))
    return tmp_path / "a.pickle"


def test_a_snapshot_has_lines_and_no_modules(memcast, snapshot, open_page, tmp_path):
    memcast("report", snapshot, "--html", tmp_path / "a.html")
    page = open_page(tmp_path / "a.html")
    expect(page.locator("h1")).to_contain_text("10.0 MiB allocated and 20.0 MiB reserved")
    expect(page.locator(".tabs button")).to_have_text(["By source line"])
    expect(page.locator(".tree")).to_have_count(0)
    assert share_of(page, "train.py:5") == pytest.approx(0.6, abs=0.002)


def test_a_snapshot_is_compared_by_the_peaks_of_its_phases_or_not_point_by_point(frozen, draw, open_page):
    real = frozen | {"kind": "snapshot", "modules": [], "curve": frozen["curve"] * 3}
    page = open_page(draw(real, frozen))
    expect(page.locator("svg")).to_contain_text("B - A: equal at every point")

    real["curve"] = [point | {"step": 9} for point in real["curve"]]
    page = open_page(draw(real, frozen))
    expect(page.locator("svg .line")).to_have_count(2)
    expect(page.locator(".difference")).to_have_count(0)
