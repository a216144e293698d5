"""The rules of docs/architecture.md that the compiler does not enforce."""

import graphlib
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path

import pytest

NOT_PRODUCT = {"examples", "tests"}


@pytest.fixture
def product(root):
    """The text of each file of the folders that the architecture lists."""
    tops = set(re.findall(r"^\| `(\w+)/", (root / "docs/architecture.md").read_text(), re.MULTILINE))
    files = [path for top in tops for path in (root / top).rglob("*") if path.suffix in {".cpp", ".h", ".py"}]
    return {path.relative_to(root): path.read_text() for path in files}


@pytest.fixture
def sources(product):
    return {path: text for path, text in product.items() if path.suffix != ".py"}


def test_the_architecture_lists_every_folder_that_is_built(root, product):
    built = set(re.findall(r"add_subdirectory\((\w+)", (root / "CMakeLists.txt").read_text()))
    assert built - NOT_PRODUCT <= {path.parts[0] for path in product}


def test_no_folder_has_more_than_30_percent_of_the_source(product):
    lines = Counter()
    for path, text in product.items():
        lines[path.parts[0]] += text.count("\n")
    assert max(lines.values()) <= 0.3 * lines.total(), lines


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
    assert order.index(Path("recording")) < order.index(Path("analysis")) < order.index(Path("cli"))
    assert {folder.parts[0] for folder in used[Path("recording")]} == {"job", "recording", "support"}


def test_the_python_options_are_those_of_the_option_table(root, memcast, program):
    written = program(memcast.words[0].with_name("python-options"))().stdout
    assert (root / "python/memcast/_step_options.py").read_text() == written, "Run `make format`."


def test_the_python_enums_are_those_of_the_headers(root, program):
    written = program(sys.executable, root / "cmake/write_enums.py")().stdout
    assert (root / "python/memcast_shared/enums.py").read_text() == written, "Run `make format`."


def test_the_links_of_the_docs_lead_to_files(root):
    pages = [*root.glob("*.md"), *root.glob("docs/**/*.md"), *root.glob("tests/*/*.md"), *root.glob("*/README.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^):#]+)[)#]", page.read_text())]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
