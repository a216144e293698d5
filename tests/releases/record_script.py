"""Runs a script of tests/scripts, and prints PyTorch's peaks, allocated and reserved: record_script.py NAME

The bare null GPU reads every flag as false. flags.json has, for each line at which that misleads a library, the flags
that a run on the CPU read there, and the script is given those.
"""

import json
import runpy
import sys
from pathlib import Path

import torch

HERE = Path(__file__).resolve().parent
FLAGS = {
    line: iter(flags) for line, flags in json.loads((HERE / "flags.json").read_text()).get(sys.argv[1], {}).items()
}


def with_true_flags(read):
    def call(tensor):
        value, caller = read(tensor), sys._getframe(1)
        flags = FLAGS.get(f"{caller.f_code.co_filename.rpartition('site-packages/')[2]}:{caller.f_lineno}")
        return next(flags) == "1" if flags and isinstance(value, bool) else value

    return call


torch.Tensor.__bool__, torch.Tensor.item = map(with_true_flags, (torch.Tensor.__bool__, torch.Tensor.item))
sys.argv = [str(HERE.parent / f"scripts/{sys.argv[1]}.py")]
kept = runpy.run_path(sys.argv[0], run_name="__main__")
print(f"\n{torch.cuda.max_memory_allocated()}\t{torch.cuda.max_memory_reserved()}")
