"""Prints python/memcast_shared/enums.py: the enums of the C++ headers whose numbers Python passes or gets."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEADERS = {
    "recording/vocabulary.h": ("Phase", "Confidence", "Category"),
    "recording/stacks.h": ("Author",),
    "recording/role.h": ("Hold",),
    "script/recorder/collectives.h": ("GroupUse",),
    "script/recorder/values/made_up_use.h": ("MadeUpUse",),
}


def as_python(header: str, name: str) -> str:
    code = re.sub("//.*", "", (ROOT / header).read_text())
    (body,) = re.findall(rf"enum class {name} : [\w:]+ \{{([\w\s,]*)\}}", code)  # None states its own numbers.
    members = (re.sub("(?<=.)(?=[A-Z])", "_", each).upper() for each in re.findall(r"\bk(\w+)", body))
    lines = "".join(f"    {member} = {number}\n" for number, member in enumerate(members))
    return f'class {name}(IntEnum):\n    """Of {header}."""\n\n{lines}'


if __name__ == "__main__":
    print('"""`make format` writes this file from the C++ headers."""\n\nfrom enum import IntEnum')
    for header, names in HEADERS.items():
        for name in names:
            print(f"\n\n{as_python(header, name)}", end="")
