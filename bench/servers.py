"""Times two eager starts of vLLM under memcast. `make bench-serving` runs it.

servers.py MEMCAST, with `vllm` on the PATH and tests/ on PYTHONPATH.
"""

import sys
import tempfile

from serving import models  # type: ignore[import-not-found]
from timing import must_run

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for model, cards in (("qwen3-8b", 1), ("qwen2.5-72b-awq", 4)):
            job = (
                "vllm",
                "serve",
                models.write(model, folder),
                "--enforce-eager",
                "--skip-tokenizer-init",
                "-tp",
                cards,
            )
            print(f"{model} on {cards}: {must_run([sys.argv[1], 'estimate', '--gpu', 'h100', '--', *job], 3).cost()}")
