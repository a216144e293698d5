"""The HTML page in headless Chromium, and the SVG."""

import json
from xml.etree import ElementTree

import pytest
import torch
from playwright.sync_api import expect
from torch import nn

HOSTILE = "</script><b>"


@pytest.fixture
def open_page(browser):
    """Fails the test on any console message, error or request for another file."""
    troubles = []

    def open_file(path, **options):
        page = browser.new_page(viewport={"width": 1200, "height": 900}, **options)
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


def drag(page, start, stop):
    box = page.locator("svg").bounding_box()
    page.mouse.move(box["x"] + start * box["width"], box["y"] + 200)
    page.mouse.down()
    page.mouse.move(box["x"] + stop * box["width"], box["y"] + 200)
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
    expect(page.locator("section", has_text="Tensors alive").locator("tr")).to_have_count(
        len(profile["peak_tensors"]) + 1
    )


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
    expect(first_child).to_contain_text("9.0 MiB")  # 8x128 tokens of 1024 + 1024 + 256 floats.
    tree.get_by_role("button", name="wide").click()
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
    page.mouse.move(600, 400)
    expect(page.locator(".tooltip")).to_contain_text("blocks.")


def test_with_checkpoints_backward_keeps_its_label_and_no_rise_passes_the_peak(memcast, zoo, open_page, draw):
    profile = memcast.json("estimate", zoo("decoder.pt"), *["--input-shape", "8x1024"] * 2, "--checkpoint", "blocks.*")
    page = open_page(draw(profile))
    assert {"backward 1", "backward 2"} <= set(page.locator("svg text").all_text_contents())
    headings, root_row = (row.locator("th, td").all_inner_texts() for row in page.locator(".tree tr").all()[:2])
    number, unit = root_row[headings.index("highest rise")].split()
    assert 0 < float(number) * {"MiB": 2**20, "GiB": 2**30}[unit] < profile["peak"]["allocated_bytes"]
