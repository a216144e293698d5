"""Runs clang-tidy on a build's sources, grouped as the build groups them.

    tidy.py BUILD JOBS

Nearly all of clang-tidy's time goes to LibTorch's headers, which a group reads once. The build's own group files only
include the sources, and some checks look at the main file alone. So the sources are joined into one file here, and the
findings are mapped back to them. The headers that the build would precompile are precompiled for Clang.
"""

import bisect
import json
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CLANG = "clang-22"
CONFIGURATION = Path(__file__).resolve().parent.parent / ".clang-tidy"


def join(sources: list[str]) -> tuple[str, list[int]]:
    """The text, and how many of its lines precede each source. What an earlier source includes is left blank."""
    lines: list[str] = []
    starts = []
    for source in sources:
        included = {line for line in lines if line.startswith("#include")}
        starts.append(len(lines))
        lines += ["" if line in included else line for line in Path(source).read_text().splitlines()]
    return "\n".join(lines) + "\n", starts


def precompile(unit: dict[str, str]) -> None:
    """Clang runs under the name of the build's compiler, as clang-tidy does, and so finds the same standard library."""
    header = unit["file"].removesuffix(".cxx")
    flags = shlex.split(unit["command"].partition(" -Winvalid-pch")[0])
    resources = subprocess.check_output([CLANG, "-print-resource-dir"], text=True).strip()
    options = ["-no-canonical-prefixes", "-resource-dir", resources, "-w", "-fpch-instantiate-templates"]
    subprocess.run([*flags, *options, "-x", "c++-header", header, "-o", f"{header}.pch"], executable=CLANG, check=True)


def check(unit: dict[str, str]) -> bool:
    """Whether that entry of compile_commands.json has no finding."""
    path = Path(unit["file"])
    sources = re.findall(r'#include "(.*)"', path.read_text()) if path.parent.name == "Unity" else []
    text, starts = join(sources)
    database = Path(sys.argv[1])
    if sources:
        database = path.with_suffix(".joined")
        database.mkdir(exist_ok=True)
        path = database / "sources.cpp"
        path.write_text(text)
        entry = unit | {"file": str(path), "command": unit["command"].replace(unit["file"], str(path))}
        (database / "compile_commands.json").write_text(json.dumps([entry]))
    nearest = (folder / ".clang-tidy" for folder in Path(sources[0] if sources else path).parents)
    configuration = next(filter(Path.exists, nearest), CONFIGURATION)
    command = ["clang-tidy", "--quiet", f"--config-file={configuration}", "-p", str(database), str(path)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def place_in_source(found: re.Match[str]) -> str:
        index = bisect.bisect_left(starts, int(found[1])) - 1
        return f"{sources[index]}:{int(found[1]) - starts[index]}"

    if done.returncode != 0:
        print(re.sub(rf"{re.escape(str(path))}:(\d+)", place_in_source, done.stdout) if sources else done.stdout)
    return done.returncode == 0


def main() -> None:
    units = json.loads((Path(sys.argv[1]) / "compile_commands.json").read_text())
    headers = [unit for unit in units if unit["file"].endswith("/cmake_pch.hxx.cxx")]
    # cli11.cpp is CLI11's own code.
    units = [unit for unit in units if unit not in headers and not unit["file"].endswith(("/cli11.cpp", "/empty.cpp"))]
    with ThreadPoolExecutor(int(sys.argv[2])) as pool:
        list(pool.map(precompile, headers))
        passed = list(pool.map(check, units))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} groups of files have no finding")
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
