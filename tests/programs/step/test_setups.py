"""Each training set-up against the same thing in plain eager PyTorch, as recorded on the null GPU."""

import csv
import json
from pathlib import Path

import pytest

REFERENCE = Path(__file__).resolve().parents[2] / "reference"
CASES = {
    row["name"]: row for row in csv.DictReader((REFERENCE / "setups.tsv").read_text().splitlines(), delimiter="\t")
}
RECORDED = json.loads((REFERENCE / "setups.json").read_text())


def figures(profile):
    """By place. Micro-batches and their phases have no counterpart in a job without them."""
    return {
        (phase["step"], phase.get("micro_batch", 0), phase["phase"], key): phase[key]
        for phase in profile["phases"]
        for key in ("peak_allocated_bytes", "end_allocated_bytes", "peak_reserved_bytes")
    }


@pytest.mark.parametrize("name", CASES)
def test_every_phase_is_that_of_eager_pytorch(name, memcast, zoo):
    case, recorded = CASES[name], figures(RECORDED[name])
    predicted = figures(
        memcast.json("estimate", zoo(case["model"]), "--gpu", case["gpu"], "--steps", "2", *case["options"].split())
    )
    assert predicted == recorded
    if case["without"]:
        assert figures(RECORDED[case["without"]]) != recorded, "The case does not show what its option does."


FUSED = list(csv.DictReader((REFERENCE / "fused.tsv").read_text().splitlines(), delimiter="\t"))


@pytest.mark.parametrize("case", FUSED, ids=lambda case: case["name"])
def test_every_phase_is_that_of_the_fusing_executor(case, memcast, zoo):
    predicted = memcast.json("estimate", zoo(case["model"]), "--gpu", case["gpu"], *case["options"].split())
    assert figures(predicted) == figures(json.loads((REFERENCE / "fused.json").read_text())[case["name"]])
    assert predicted["confidence"] == "exact"
