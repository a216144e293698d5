"""Runs memcast beside its peers, and on a graph ten times as deep, and prints Markdown tables. `make bench` runs it.

Each figure is of a whole process. Errors are of peak allocated, against the null GPU's recording.
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
REFERENCE = HERE.parent / "tests/reference"
PEERS = ("MemTracker", "torchinfo")
DEPTHS = {"decoder_65b.pt": 80, "decoder_650b.pt": 800}


@dataclass(frozen=True)
class Run:
    seconds: float
    host_bytes: int
    output: str

    def cost(self) -> str:
        return f"{self.seconds:.2f} s, {self.host_bytes / 1e6:.0f} MB"


def run_once(command: Sequence[object]) -> Run | None:
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    assert process.stdout
    output = process.stdout.read()
    _, process.returncode, usage = os.wait4(process.pid, 0)
    return Run(time.perf_counter() - started, usage.ru_maxrss * 1024, output) if process.returncode == 0 else None


def median_run(command: Sequence[object], runs: int) -> Run | None:
    """None if the command fails."""
    finished = []
    for _ in range(runs):
        if not (run := run_once(command)):
            return None
        finished.append(run)
    return sorted(finished, key=lambda run: run.seconds)[runs // 2]


def run_memcast(options: argparse.Namespace, *words: object) -> Run:
    command = [options.memcast, *words]
    return median_run(command, options.runs) or sys.exit(f"This fails: {' '.join(map(str, command))}")


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("memcast")
    parser.add_argument("zoo", type=Path)
    parser.add_argument("--runs", type=int, default=3, help="of each command, of which the median one is shown")
    options = parser.parse_args()
    compare_with_peers(options)
    print()
    grow_the_graph(options)


if __name__ == "__main__":
    main()
