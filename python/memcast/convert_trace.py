"""Converts a memory trace from another tool to the JSON that `memcast compare` and `memcast report` read.

    python -m memcast.convert_trace memstats.pkl trace.json

It takes PyTorchMemTracer's memstats.pkl, and the files of torch.cuda.memory._dump_snapshot. Needs no torch.
"""

import argparse
import json
import pickle
import sys
from pathlib import Path
from typing import Any, NoReturn

from memcast._files import write_text

Series = tuple[list[float], list[int]]


class DataUnpickler(pickle.Unpickler):
    """A pickle can call any function that it names. This reads lists, dicts, text and numbers, and nothing else."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise ValueError(f"it names the code {module + '.' + name!r}, and only plain data is read")


def snapshot_series(snapshot: dict[str, Any]) -> Series:
    """Allocated bytes after each allocation and release, on the busiest device."""
    traces = snapshot["device_traces"]
    device = max(range(len(traces)), key=lambda index: len(traces[index]), default=None)
    signs = {"alloc": 1, "free_requested": -1}
    events = [] if device is None else [event for event in traces[device] if event["action"] in signs]
    if not events:
        raise ValueError("it has no history: call torch.cuda.memory._record_memory_history() before the work")

    def rounded(size: int) -> int:
        return -(-size // 512) * 512

    # The history can start late, or drop its oldest events, so it is counted back from what is allocated at its end.
    at_end = sum(
        rounded(block["requested_size"])
        for segment in snapshot["segments"]
        if segment["device"] == device
        for block in segment["blocks"]
        if block["state"] == "active_allocated"
    )
    changes = [signs[event["action"]] * rounded(event["size"]) for event in events]
    levels = [at_end - sum(changes)]
    for change in changes:
        levels.append(levels[-1] + change)
    times = [event.get("time_us", index) / 1e6 for index, event in enumerate(events)]
    return [times[0], *times], levels


def read_series(path: Path) -> Series:
    with path.open("rb") as file:
        contents = DataUnpickler(file).load()
    if isinstance(contents, dict) and "mem_stats" in contents:
        return [float(time) for time in contents["time_stamps"]], [int(size) for size in contents["mem_stats"]]
    if isinstance(contents, dict) and "device_traces" in contents:
        return snapshot_series(contents)
    raise ValueError("it is neither a memstats.pkl nor a snapshot of PyTorch's allocator")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    if arguments.trace.resolve() == arguments.output.resolve():
        parser.error("the output would overwrite the trace")
    try:
        times, sizes = read_series(arguments.trace)
        write_text(arguments.output, json.dumps({"schema_version": 1, "time_stamps": times, "mem_stats": sizes}) + "\n")
    except Exception as error:  # A damaged pickle can raise nearly any kind.
        reason = str(error) if isinstance(error, ValueError | OSError) else f"it is damaged or no pickle: {error!r}"
        print(f"convert_trace: error: cannot convert {str(arguments.trace)!r}: {reason}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
