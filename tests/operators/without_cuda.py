"""Runs a command with a CUDA wheel of PyTorch as if it were a CPU one: python without_cuda.py COMMAND...

PyPI has no other wheel, and the real kernels would take the dispatch key that the phantom device needs. So its CUDA
libraries are replaced by ones that have the same symbols and no code. Needs g++ and nm.
"""

import importlib.util
import os
import subprocess
import sys
import tempfile
import types
from pathlib import Path

LIBRARIES = Path(importlib.util.find_spec("torch").origin).parent / "lib"
REPLACED = ("libtorch_cuda.so", "libc10_cuda.so", "libtorch_nvshmem.so")
PLAIN_CLASS = "_ZTVN10__cxxabiv117__class_type_infoE+16"


def symbols(library: str, which: str) -> dict[str, str]:
    """The kind of each, by its name."""
    listing = subprocess.check_output(["nm", "--dynamic", "--portability", which, LIBRARIES / library], text=True)
    return dict(line.split()[:2] for line in listing.splitlines())


def definition(name: str, kind: str) -> str:
    if name.startswith("_ZTI"):  # The bindings read each class's name when they load.
        return f'.data\n.balign 8\n{name}: .quad {PLAIN_CLASS}, 1f\n1: .string "{name.removeprefix("_ZTI")}"'
    if kind not in "TW":
        return f".data\n.balign 16\n{name}: .zero 1024"
    # The result serves as a reference to write through, and its low byte as `false` or a count of no devices.
    return f".text\n{name}: lea 1f(%rip), %rax; ret\n.data\n.balign 256\n1: .zero 256"


def main() -> int:
    wanted = symbols("libtorch_python.so", "--undefined-only")
    with tempfile.TemporaryDirectory() as folder:
        stand_ins = [str(Path(folder) / library) for library in REPLACED]
        for library, stand_in in zip(REPLACED, stand_ins, strict=True):
            offered = symbols(library, "--defined-only")
            source = "".join(f".globl {name}\n{definition(name, offered[name])}\n" for name in wanted.keys() & offered)
            command = ["g++", "-shared", f"-Wl,-z,noexecstack,-soname,{library}", "-o", stand_in, "-xassembler", "-"]
            subprocess.run(command, input=source, text=True, check=True)
        (Path(folder) / "sitecustomize.py").symlink_to(Path(__file__).resolve())
        environment = os.environ | {"LD_PRELOAD": ":".join(stand_ins), "PYTHONPATH": f"{folder}:{LIBRARIES.parents[1]}"}
        return subprocess.run(sys.argv[1:], env=environment).returncode


class WithoutNccl:
    """An import hook. torch.distributed would call NCCL's bindings, and takes their absence for a build without it."""

    def find_spec(self, name, *_):
        if name == "torch.distributed":
            for initializer in ("_c10d_init", "_rpc_init", "_dist_autograd_init", "_faulty_agent_init"):
                vars(sys.modules["torch._C"]).pop(initializer, None)


if __name__ == "sitecustomize":  # In the command's Python, before it imports anything.
    sys.meta_path.insert(0, WithoutNccl())
    # This package's __init__ puts kernels in Python over CUDA's, so an empty one takes its place.
    native = sys.modules["torch._native"] = types.ModuleType("torch._native")
    native.__path__ = [str(LIBRARIES.parent / "_native")]
elif __name__ == "__main__":
    sys.exit(main())
