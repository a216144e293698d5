import pytest


@pytest.fixture(autouse=True)
def built_executable(memcast, monkeypatch):
    monkeypatch.setenv("MEMCAST_EXECUTABLE", str(memcast.words[0]))
