"""The Python package under a CUDA build of PyTorch."""

import json

CASES = """\
import json, sys, memcast, torch
from module_cases import CASES
if torch.cuda.is_available():  # As in a notebook that has trained already.
    torch.ones(1, device="cuda", requires_grad=True).sum().backward()
peaks = {}
for name, (make_model, make_inputs, options) in CASES.items():
    with torch.device("meta"):
        inputs = make_inputs()
    profile = memcast.estimate(make_model(), inputs, steps=2, **options)
    peaks[name] = profile.peak_allocated_bytes if profile.fits else "out of memory"
print(json.dumps(peaks))
"""


def test_modules_equal_the_null_gpu_with_and_without_a_card_in_use(root, memcast, cuda_python, on_gpu):
    variables = {"PYTHONPATH": f"{root}/python:{root}/tests/python", "MEMCAST_EXECUTABLE": str(memcast.words[0])}
    expected = json.loads((root / "tests/python/module_cases.json").read_text())
    for python in (cuda_python, on_gpu(cuda_python)):
        assert json.loads(python("-c", CASES, env=variables).stdout) == expected
