"""A plugin of scikit-build-core: a wheel requires the PyTorch that it is built against, and is named for it.

pip tries only one wheel of each version. So the one for PyTorch 2.16.0 has the version 0.1.0.2.16.0.
"""

import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent


def dynamic_metadata(settings: object, project: object) -> dict[str, object]:
    found = subprocess.run([sys.executable, HERE / "find_pytorch.py"], stdout=subprocess.PIPE, text=True)
    if found.returncode != 0:
        sys.exit(found.returncode)  # It has said why.
    torch = found.stdout.partition(";")[0]
    (own,) = re.findall(r"project\(memcast VERSION ([\d.]+)", (HERE.parent / "CMakeLists.txt").read_text())
    return {"version": f"{own}.{torch}", "dependencies": [f"torch=={torch}"]}
