"""Runs memcast beside its peers, and on a graph ten times as deep, and prints Markdown tables. `make bench` runs it.

Each figure is of a whole process. Errors are of peak allocated, against the null GPU's recording.
"""

import argparse
import csv
import json
import statistics
import sys
from pathlib import Path

from timing import Run, median_run, must_run, print_row

HERE = Path(__file__).resolve().parent
REFERENCE = HERE.parent / "tests/reference"
PEERS = ("MemTracker", "torchinfo")
DEPTHS = {"decoder_65b.pt": 80, "decoder_650b.pt": 800}
SEARCHES: list[tuple[str, ...]] = [
    ("estimate", "16"),
    ("estimate", "9"),
    ("fit", "B"),
    ("fit", "B", "--runtime", "eager"),
    ("advise", "16"),
]


def run_memcast(options: argparse.Namespace, *words: object) -> Run:
    return must_run([options.memcast, *words], options.runs)


def plain_training_cases() -> list[dict[str, str]]:
    """Those that give nothing but shapes, which every peer can follow."""
    cases = csv.DictReader((REFERENCE / "cases.tsv").read_text().splitlines(), delimiter="\t")
    return [
        case
        for case in cases
        if case["name"].startswith("core/")
        and case["gpu"] == "a100-80gb"
        and set(case["options"].split()[::2]) == {"--input-shape"}
    ]


def compare_with_peers(options: argparse.Namespace) -> None:
    expected = json.loads((REFERENCE / "expected.json").read_text())
    print_row("Model", "memcast", *PEERS)
    print("|---" + "|--:" * (1 + len(PEERS)) + "|")
    ratios: dict[str, list[float]] = {peer: [] for peer in PEERS}
    for case in plain_training_cases():
        words, truth = case["options"].split(), expected[case["name"]]["peak"]["allocated_bytes"]
        ours = run_memcast(options, "estimate", options.zoo / case["model"], *words, "--json", "-")
        cells = [f"{ours.cost()}, {json.loads(ours.output)['peak']['allocated_bytes'] / truth - 1:+.1%}"]
        for peer in PEERS:
            theirs = median_run([sys.executable, HERE / "peers.py", peer, case["model"], *words[1::2]], options.runs)
            cells.append(f"{theirs.cost()}, {int(theirs.output) / truth - 1:+.1%}" if theirs else "fails")
            ratios[peer] += [theirs.seconds / ours.seconds] if theirs else []
        print_row(Path(case["model"]).stem, *cells)
    medians = (f"{statistics.median(ratios[peer]):.1f} times" if ratios[peer] else "" for peer in PEERS)
    print_row("Median time, against memcast's", "", *medians)


def grow_the_graph(options: argparse.Namespace) -> None:
    print_row("Command", "Cost")
    print("|---|--:|")
    print_row("`memcast gpus`, which is start-up alone", run_memcast(options, "gpus").cost())
    for model, layers in DEPTHS.items():
        run = run_memcast(options, "estimate", options.zoo / model, *["--input-shape", "2x1024"] * 2)
        print_row(f"`estimate {model}`, with {layers} layers", run.cost())


def search(options: argparse.Namespace) -> None:
    print_row("Command", "Cost")
    print("|---|--:|")
    for command, batch, *stated in SEARCHES:
        job = (options.zoo / "decoder.pt", *["--input-shape", f"{batch}x1024"] * 2, "--gpu", "t4", *stated)
        print_row(f"`{' '.join([command, *stated])}` at {batch}x1024", run_memcast(options, command, *job).cost())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("memcast")
    parser.add_argument("zoo", type=Path)
    parser.add_argument("--runs", type=int, default=3, help="of each command, of which the median one is shown")
    options = parser.parse_args()
    compare_with_peers(options)
    print()
    grow_the_graph(options)
    print()
    search(options)


if __name__ == "__main__":
    main()
