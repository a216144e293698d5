"""Times whole processes."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass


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


def must_run(command: Sequence[object], runs: int) -> Run:
    return median_run(command, runs) or sys.exit(f"This fails: {' '.join(map(str, command))}")


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
