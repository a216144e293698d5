"""These tests run one release's build. `make check-release` and `make test-wheel` set the variables."""

import os
from pathlib import Path

import pytest
import spans

RELEASE_ENV = Path(os.environ["CUDA_PYTHON"]).parents[1]


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch, cuda_python):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def memcast(memcast, program):
    """A wheel's executable is started through its package."""
    return program(RELEASE_ENV / "bin/memcast") if memcast.words[0].is_relative_to(RELEASE_ENV) else memcast


@pytest.fixture(scope="session")
def release(memcast):
    return ".".join(memcast("--version").stdout.split()[-1].split(".")[:2])


@pytest.fixture(scope="session")
def recorded(release):
    """This release's rows of a table, by their names."""
    assert release in spans.recorded_releases()
    return lambda table: dict(row.split("\t", 1) for row in spans.read(Path(__file__).with_name(table), release))
