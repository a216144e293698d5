import json
import shutil
import subprocess

import pytest


@pytest.fixture(scope="session")
def has_real_card():
    return (
        bool(shutil.which("nvidia-smi")) and subprocess.run(["nvidia-smi", "-L"], capture_output=True).returncode == 0
    )


@pytest.fixture(scope="session")
def on_null_gpu(root):
    return lambda program: program.under(root / "tests/null-gpu/run")


@pytest.fixture(scope="session")
def on_gpu(has_real_card, on_null_gpu):
    return (lambda program: program) if has_real_card else on_null_gpu


@pytest.fixture
def record(root, on_gpu, cuda_python):
    """Plain PyTorch's figures for a job."""
    return lambda *job: json.loads(on_gpu(cuda_python)(root / "tests/reference/record.py", *job).stdout)
