"""These tests run one release's build. `make check-release` and `make test-wheel` set the variables."""

import os
from pathlib import Path

import pytest

RELEASE_ENV = Path(os.environ["RELEASE_ENV"])


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{RELEASE_ENV / 'bin'}:{os.environ['PATH']}")


@pytest.fixture(scope="session")
def memcast(memcast, program):
    """A wheel's executable is started through its package."""
    return program(RELEASE_ENV / "bin/memcast") if memcast.words[0].is_relative_to(RELEASE_ENV) else memcast


@pytest.fixture(scope="session")
def release(memcast):
    return ".".join(memcast("--version").stdout.split()[-1].split(".")[:2])
