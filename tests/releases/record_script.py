"""Runs a script, and prints PyTorch's peaks, allocated and reserved: record_script.py PATH

The bare null GPU reads every flag as false. flags.json has, for each line at which that misleads a library, the flags
that a run on the CPU read there, and the script is given those. With RANK and WORLD_SIZE, its process group is
PyTorch's own fake one.
"""

import json
import os
import runpy
import sys
from pathlib import Path

import torch

HERE, SCRIPT = Path(__file__).resolve().parent, Path(sys.argv[1])
FLAGS = {
    line: iter(flags) for line, flags in json.loads((HERE / "flags.json").read_text()).get(SCRIPT.stem, {}).items()
}


def with_true_flags(read):
    def call(tensor):
        value, caller = read(tensor), sys._getframe(1)
        flags = FLAGS.get(f"{caller.f_code.co_filename.rpartition('site-packages/')[2]}:{caller.f_lineno}")
        return next(flags) == "1" if flags and isinstance(value, bool) else value

    return call


torch.Tensor.__bool__, torch.Tensor.item = map(with_true_flags, (torch.Tensor.__bool__, torch.Tensor.item))
if "RANK" in os.environ:
    from torch.testing._internal.distributed.fake_pg import FakeStore

    init = torch.distributed.init_process_group
    seat = {"rank": int(os.environ["RANK"]), "world_size": int(os.environ["WORLD_SIZE"])}
    torch.distributed.init_process_group = lambda _: init("fake", store=FakeStore(), **seat)
sys.argv, sys.path[0] = [str(SCRIPT)], str(SCRIPT.parent)
kept = runpy.run_path(sys.argv[0], run_name="__main__")
print(f"\n{torch.cuda.max_memory_allocated()}\t{torch.cuda.max_memory_reserved()}")
