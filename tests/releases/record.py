"""Records this Python's PyTorch on the null GPU, into the tables of every release: record.py ZOO [PART...]"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import spans
import torch
from spans import ROOT

RELEASE = ".".join(torch.__version__.split(".")[:2])
NULL_GPU = ROOT / "tests/null-gpu/run"


def output_of(script, *words, under=(), **options):
    return subprocess.check_output([*under, sys.executable, ROOT / script, *words], text=True, **options)


def libraries():
    """Lists the release itself, so it comes first."""
    ask = [NULL_GPU, sys.executable, "-c", "import torch; print(torch.backends.cudnn.version())"]
    cudnn, cuda = int(subprocess.check_output(ask)), spans.as_numbers(torch.version.cuda)
    heading, *rows = spans.RELEASES.read_text().splitlines()
    by_release = dict(zip(spans.recorded_releases(), rows, strict=True))
    by_release[RELEASE] = f"{{{{{RELEASE.replace('.', ', ')}}}, {cudnn}, {{{cuda[0]}, {cuda[1]}}}}},"
    rows = [by_release[release] for release in sorted(by_release, key=spans.as_numbers)]
    spans.RELEASES.write_text("\n".join([heading, *rows, ""]))


def kernels():
    rows = output_of("estimator/file/phantom/list_cuda_kernels.py").splitlines()
    spans.write(ROOT / "estimator/file/phantom/cuda_kernels.inc", RELEASE, rows)


def operators():
    output_of("tests/operators/record_operators.py", "--cases", ".", "--op-db", ".")


def allocator():
    lines = output_of("tests/reference/record_allocator.py", stderr=subprocess.DEVNULL)
    folder = ROOT / "tests/releases/allocator"
    earlier = [file for file in folder.iterdir() if spans.as_numbers(file.stem) <= spans.as_numbers(RELEASE)]
    if lines != max(earlier, key=lambda file: spans.as_numbers(file.stem)).read_text():
        (folder / f"{RELEASE}.tsv").write_text(lines)


def store_cases(results, release):
    kept = ("peak", "malloc_retries", "phases")
    rows = (f"{name}\t{json.dumps({key: result[key] for key in kept})}" for name, result in results.items())
    spans.write(ROOT / "tests/releases/cases.tsv", release, rows)


def cases():
    with tempfile.NamedTemporaryFile() as file:
        output_of("tests/reference/record_all.py", Path(sys.argv[1]).resolve(), file.name)
        store_cases(json.load(file), RELEASE)


def peaks_of(script, **options):
    return output_of("tests/releases/record_script.py", ROOT / script, under=[NULL_GPU], **options).splitlines()[-1]


def scripts():
    table, rows = ROOT / "tests/releases/scripts.tsv", []
    for name in sorted({row.split()[0] for _, row in spans.spans_and_rows(table)}):
        with tempfile.TemporaryDirectory() as folder:
            rows.append(f"{name}\t{peaks_of(f'tests/scripts/{name}.py', cwd=folder)}")
    spans.write(table, RELEASE, rows)


def ranks():
    """The manual's decoder alone, and as rank 0 of so many."""
    rows = []
    for count in ("alone", "1", "16"):
        seat = {} if count == "alone" else {"RANK": "0", "WORLD_SIZE": count}
        rows.append(f"{count}\t{peaks_of('examples/train_decoder.py', env=os.environ | seat)}")
    spans.write(ROOT / "tests/releases/ranks.tsv", RELEASE, rows)


def signatures():
    output_of("tests/releases/signatures.py", "torch", "triton")


if __name__ == "__main__":
    for part in (libraries, kernels, operators, allocator, cases, scripts, ranks, signatures):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            print(f"Recording the {part.__name__} of PyTorch {RELEASE}", flush=True)
            part()
