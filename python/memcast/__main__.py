"""The `memcast` command: the executable, with the installed PyTorch's libraries."""

import os
import sys

from memcast._executable import MemcastError, locate


def main() -> int:
    try:
        executable, environment = locate()
    except MemcastError as error:
        print(error, file=sys.stderr)
        return 2
    os.execve(executable, ["memcast", *sys.argv[1:]], environment)


if __name__ == "__main__":
    sys.exit(main())
