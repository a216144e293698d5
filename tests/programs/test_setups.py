"""Each training set-up against the same thing in plain eager PyTorch, as recorded on the null GPU."""

import csv
import json
from pathlib import Path

import pytest

REFERENCE = Path(__file__).resolve().parent.parent / "reference"
CASES = {
    row["name"]: row for row in csv.DictReader((REFERENCE / "setups.tsv").read_text().splitlines(), delimiter="\t")
}
RECORDED = json.loads((REFERENCE / "setups.json").read_text())


def figures(profile):
    """By place. Micro-batches and their phases have no counterpart in a job without them."""
    return {
        (phase["step"], phase.get("micro_batch", 0), phase["phase"], key): phase[key]
        for phase in profile["phases"]
        for key in ("peak_allocated_bytes", "end_allocated_bytes")
    }


def distance(one, other):
    return sum(abs(one.get(place, 0) - other.get(place, 0)) for place in one.keys() | other.keys())


@pytest.mark.parametrize("name", CASES)
def test_every_phase_is_that_of_eager_pytorch(name, memcast, zoo):
    case, recorded = CASES[name], figures(RECORDED[name])
    predicted = figures(
        memcast.json("estimate", zoo(case["model"]), "--gpu", case["gpu"], "--steps", "2", *case["options"].split())
    )
    assert predicted == pytest.approx(recorded, rel=0.05 if name.startswith("inference") else 0.005)
    if case["without"]:
        # The option changes the figures, and the prediction follows it.
        assert 10 * distance(predicted, recorded) < distance(figures(RECORDED[case["without"]]), recorded)
