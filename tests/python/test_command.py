"""The command that the package installs, with a package that is laid out as a wheel's."""

import shutil
import sys

import pytest
import torch


@pytest.fixture
def command(root, memcast, program, tmp_path, monkeypatch):
    def built_against(version):
        monkeypatch.delenv("MEMCAST_EXECUTABLE")
        package = shutil.copytree(root / "python/memcast", tmp_path / "memcast")
        if version:
            (package / "bin").mkdir()
            (package / "bin/memcast").symlink_to(memcast.words[0])
            (package / "bin/torch-version").write_text(version)
        return program("env", f"PYTHONPATH={tmp_path}", sys.executable, "-m", "memcast")

    return built_against


def test_it_runs_the_executable_and_keeps_its_exit_code(command):
    version = torch.__version__.partition("+")[0]
    installed = command(version)
    assert installed("--version").stdout.endswith(f"with LibTorch {version}\n")
    assert "cannot open" in installed.refusal("estimate", "absent.pt")


def test_another_pytorch_gets_a_message_and_no_loader_error(command):
    assert f"built against PyTorch 2.1.0, and {torch.__version__} is installed" in command("2.1.0").refusal("gpus")


def test_a_copy_that_was_never_built_says_so(command):
    assert "has no executable" in command(None).refusal("gpus")
