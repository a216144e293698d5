"""Prints a release's rows of cuda_kernels.inc, from the operator table that ships with PyTorch.

A CPU-only LibTorch cannot tell which operators have a CUDA kernel, nor which of those it shares with the CPU.
"""

from pathlib import Path

import torchgen
from torchgen.gen import parse_native_yaml
from torchgen.model import DispatchKey, NativeFunction

TABLES = Path(torchgen.__file__).parent / "packaged/ATen/native"
PARSED = parse_native_yaml(str(TABLES / "native_functions.yaml"), str(TABLES / "tags.yaml"))
COMPOSITES = (
    DispatchKey.CompositeExplicitAutograd,
    DispatchKey.CompositeExplicitAutogradNonFunctional,
    DispatchKey.CompositeImplicitAutograd,
)


def kernel(function: NativeFunction, *keys: DispatchKey) -> str | None:
    found = (PARSED.backend_indices[key].get_kernel(function) for key in keys)
    return next((entry.kernel for entry in found if entry), None)


def kind_of(function: NativeFunction) -> str | None:
    on_cuda = kernel(function, DispatchKey.CUDA)
    if on_cuda is None and not function.structured_delegate:
        return None
    if function.structured:
        return "kStructured"
    if not function.structured_delegate and on_cuda == kernel(function, DispatchKey.CPU, *COMPOSITES):
        return "kSharedWithCpu"
    return "kHasStandIn" if kernel(function, *COMPOSITES) else None


def main() -> None:
    for function in sorted(PARSED.native_functions, key=lambda function: str(function.func.name)):
        if kind := kind_of(function):
            print(f'"{function.func.name}", {kind}')


if __name__ == "__main__":
    main()
