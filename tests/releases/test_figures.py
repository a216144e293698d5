"""A release's estimates equal its recordings on the null GPU, to the byte."""

import csv
import json
import sys
from pathlib import Path

import pytest
import spans

HERE = Path(__file__).parent
SCRIPTS = sorted({row.split()[0] for _, row in spans.spans_and_rows(HERE / "scripts.tsv")})
WRITERS = {"hf_trainer", "lightning_autoencoder"}  # They save files, so they run confined.


def test_the_reference_cases(memcast, recorded, program, root, zoo):
    expected = {name: json.loads(figures) for name, figures in recorded("cases.tsv").items()}
    Path("expected.json").write_text(json.dumps(expected))
    cases = csv.DictReader((root / "tests/reference/cases.tsv").read_text().splitlines(), delimiter="\t")
    (folder,) = {zoo(case["model"]).parent for case in cases}
    score = program(sys.executable, root / "tests/reference/score.py", *memcast.words, folder)
    assert "34 of 34 cases" in score("--expected", "expected.json", "--allocated", 0, "--reserved", 0).stdout


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.cold] * (name in WRITERS)) for name in SCRIPTS])
def test_a_script(name, ask, recorded, root):
    profile = ask("estimate", "--", "python", root / f"tests/scripts/{name}.py")
    peak = profile["peak"]
    assert f"{peak['allocated_bytes']}\t{peak['reserved_bytes']}" == recorded("scripts.tsv")[name]
    assert profile["confidence"] != "approximate"


def test_the_values_that_a_script_reads(memcast, root):
    """The script asserts each."""
    memcast("estimate", "--", "python", root / "tests/scripts/value_cases.py")
