"""Times the plan for Llama 3 70B on 128 H100s, and its first row that fits. `make bench-plan` runs it.

plan.py MEMCAST, with CUDA PyTorch's `python` on the PATH.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LLAMA = {"model_type": "llama", "dtype": "bfloat16", "vocab_size": 128256, "max_position_embeddings": 8192}
LLAMA |= {"hidden_size": 8192, "intermediate_size": 28672, "num_hidden_layers": 80}
LLAMA |= {"num_attention_heads": 64, "num_key_value_heads": 8}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(LLAMA))
        words = [sys.argv[1], "plan", folder, "--gpu", "h100", "--cards", "128", "--input-shape", "512x8192"]
        started = time.perf_counter()
        with subprocess.Popen([*words, *sys.argv[2:]], stderr=subprocess.PIPE, text=True) as process:
            for row in process.stderr or ():
                print(f"{time.perf_counter() - started:4.0f} s  {row}", end="", flush=True)
        print(f"{time.perf_counter() - started:4.0f} s  in all")
