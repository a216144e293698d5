"""The rules of docs/architecture.md that the compiler does not enforce."""

import graphlib
import re
from collections import defaultdict
from pathlib import Path

import pytest

PRODUCT = ("cli", "estimator", "ir", "job", "recording", "report", "step", "support", "validate")


@pytest.fixture
def sources(root):
    files = [path for top in PRODUCT for path in (root / top).rglob("*") if path.suffix in {".cpp", ".h"}]
    assert files
    return {path.relative_to(root): path.read_text() for path in files}


def test_no_folder_but_the_rules_has_more_than_a_dozen_modules(sources):
    modules = defaultdict(set)
    for path in sources:
        modules[str(path.parent)].add(path.stem)
    assert [folder for folder, names in modules.items() if len(names) > 12] == ["estimator/file/rules"]


def test_includes_between_folders_have_no_cycle(sources):
    used = defaultdict(set)
    for path, text in sources.items():
        used[path.parent] |= {Path(name).parent for name in re.findall(r'#include "(.*\.h)"', text)} - {path.parent}
    order = list(graphlib.TopologicalSorter(used).static_order())
    assert order.index(Path("recording")) < order.index(Path("estimator/analysis")) < order.index(Path("cli"))


def test_the_python_options_are_those_of_the_option_table(root, memcast, program):
    written = program(memcast.words[0].with_name("python-options"))().stdout
    assert (root / "python/memcast/_step_options.py").read_text() == written, "Run `make format`."


def test_the_links_of_the_docs_lead_to_files(root):
    pages = [*root.glob("*.md"), *root.glob("docs/**/*.md"), *root.glob("tests/*/*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^):#]+)[)#]", page.read_text())]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
