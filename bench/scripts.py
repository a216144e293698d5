"""Times scripts under memcast and on the bare null GPU, and Llama 3 8B under memcast. `make bench-scripts` runs it.

scripts.py MEMCAST, with CUDA PyTorch's `python` on the PATH
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
REPEATS = 3


def cost(*words: str | Path, folder: str) -> tuple[float, float]:
    """Seconds, and the megabytes of its largest process."""
    started = time.monotonic()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    _, status, usage = os.wait4(subprocess.Popen(words, cwd=folder, **quiet).pid, 0)  # type: ignore[call-overload]
    if status != 0:
        sys.exit(f"failed: {words}")
    return time.monotonic() - started, usage.ru_maxrss / 1024


def main() -> None:
    estimate = (Path(sys.argv[1]).resolve(), "estimate")
    print("| Script | Bare null GPU | memcast | Added |\n|---|--:|--:|--:|")
    for row in (ROOT / "tests/scripts/peaks.tsv").read_text().splitlines()[1:]:
        script = ROOT / f"tests/scripts/{row.split()[0]}.py"
        if script.stem in ("generate", "hf_trainer"):  # They do not run without true values.
            continue
        pairs = []
        for _ in range(REPEATS):
            with tempfile.TemporaryDirectory() as folder:
                ours, _ = cost(*estimate, "--", "python", script, folder=folder)
                pairs.append((cost(ROOT / "tests/null-gpu/run", "python", script, folder=folder)[0], ours))
        bare, ours = map(statistics.median, zip(*pairs, strict=True))
        print(f"| {script.stem} | {bare:.1f} s | {ours:.1f} s | {ours / bare - 1:+.0%} |", flush=True)

    llama = ("--", "python", ROOT / "bench/llama.py")
    with tempfile.TemporaryDirectory() as folder:
        for name, words in (("built", ("--allow-writes", *llama)), ("loaded", (*llama, "llama"))):
            seconds, megabytes = cost(*estimate, *words, folder=folder)
            print(f"Llama 3 8B, {name}: {seconds:.1f} s, {megabytes:.0f} MB")
        for size, nodes in (("8b", 1), ("8b", 128), ("405b", 64)):
            launch = ("torchrun", f"--nnodes={nodes}", "--nproc-per-node=8", ROOT / "bench/llama_ranks.py", size)
            for name, options in (("rank 0", ("--rank", "0")), ("the first and the last", ())):
                seconds, megabytes = cost(*estimate, *options, "--", *launch, folder=folder)
                print(f"Llama 3 {size.upper()}, {name} of {8 * nodes} ranks: {seconds:.1f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
