"""Records what operators allocate on the null GPU: cases.py, gap_cases.py and op_db, into recorded/.

Run it with the Python of a CUDA build of PyTorch, as `make record` does.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from cases import CARDS, FAMILIES, Case
from gap_cases import GAP_FAMILIES
from running import (
    NOT_STOOD_IN,
    OP_DB_RECORDING,
    RECORDED,
    REJECTED,
    Run,
    collect_garbage_now,
    describe,
    in_child,
    last_line,
    prepare_case,
    read_op_db_recording,
    write_rows,
)

ON_NULL_GPU = [str(Path(__file__).resolve().parents[1] / "null-gpu/run"), sys.executable, __file__]
SIGNS = {"alloc": 1, "free_requested": -1}


def record(prepare: Callable[[], Run], with_strides: bool, label: object = None) -> str:
    collect_garbage_now()
    try:
        run = prepare()
        torch._C._cuda_clearCublasWorkspaces()
        torch.cuda.memory._record_memory_history(context=None, clear_history=True)
        results = run()
    except Exception as error:
        if label:
            print(f"rejected: {label}: {last_line(error)}", file=sys.stderr)
        return NOT_STOOD_IN if re.search("cusolver|cusparse|cublas|magma", str(error), re.IGNORECASE) else REJECTED
    trace = torch._C._cuda_memorySnapshot(None)["device_traces"][0]
    events = ((event["addr"], SIGNS[event["action"]] * event["size"]) for event in trace if event["action"] in SIGNS)
    return describe(events, results if with_strides else [])


def record_entry(name: str) -> dict[str, list[str]]:
    from samples import given_samples, varied_samples

    torch.cuda._is_in_bad_fork = lambda: False  # The null GPU has no driver for a fork to break.
    given = given_samples(name)
    return {
        "given": [record(sample.prepare, True, name) for sample in given],
        "varied": [record(sample.prepare, True) for sample in varied_samples(name, given)],
    }


def record_op_db(only: str) -> None:
    from samples import ENTRIES

    torch.cuda.init()
    collect_garbage_now()
    earlier = read_op_db_recording()
    recording = {name: in_child(record_entry, name) if re.search(only, name) else earlier.get(name) for name in ENTRIES}
    if crashed := [name for name, recorded in recording.items() if recorded is None]:
        raise SystemExit(f"{' '.join(crashed)} crashed: make the null GPU refuse the calls that it lacks")
    write_rows(OP_DB_RECORDING, (f"{name}\t{json.dumps(calls)}" for name, calls in recording.items()))


def is_built_for(card: str) -> bool:
    return card != "v100-16gb" or torch.version.cuda.startswith("12.")  # CUDA 13 has no Volta.


def cases_of(only: str) -> dict[str, list[Case]]:
    return {
        family.__name__: [case for case in dict.fromkeys(family()) if is_built_for(case.card)]
        for family in FAMILIES + GAP_FAMILIES
        if re.search(only, family.__name__)
    }


def cases_for(card: str, only: str) -> list[Case]:
    return [case for cases in cases_of(only).values() for case in cases if case.card == card]


def record_cases(only: str) -> None:
    recorded: dict[Case, str] = {}
    for card in CARDS:  # The null GPU is one card for the life of a process.
        if cases := cases_for(card, only):
            command = [*ON_NULL_GPU, "--cases", only, "--on", card]
            output = subprocess.check_output(command, env=os.environ | {"NULL_GPU_CARD": card})
            recorded.update(zip(cases, json.loads(output), strict=True))
    for family, cases in cases_of(only).items():
        rows = (f"{case.card}\t{case.inputs}\t{case.expression}\t{recorded[case]}" for case in cases)
        write_rows(RECORDED / f"{family}.tsv", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", metavar="PATTERN", help="the families of cases.py and gap_cases.py to record")
    parser.add_argument("--op-db", metavar="PATTERN", help="the entries of op_db to record")
    parser.add_argument("--on", help=argparse.SUPPRESS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.on and options.cases:
        cases = cases_for(options.on, options.cases)
        print(json.dumps([record(partial(prepare_case, case), False, case) for case in cases]))
    elif options.on:
        record_op_db(options.op_db)
    else:
        if options.cases:
            record_cases(options.cases)
        if options.op_db:
            command = [*ON_NULL_GPU, "--op-db", options.op_db, "--on", CARDS[0]]
            subprocess.check_call(command, env=os.environ | {"NULL_GPU_CARD": CARDS[0]})


if __name__ == "__main__":
    main()
