"""A search imports the script's libraries once, and its figures are still those of the script started anew."""

import signal
import subprocess
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.cold

SEARCH = ("fit", "--usable-memory", "256MiB", "--headroom", "0%", "--multiple-of", "8000")


@pytest.fixture
def library(tmp_path, monkeypatch):
    """Installs a module named `library`."""
    folder = tmp_path / "site-packages"
    folder.mkdir()
    monkeypatch.setenv("PYTHONPATH", str(folder))
    return (folder / "library.py").write_text


@pytest.fixture
def assert_as_bare(bare):
    def check(answer, words):
        trial = next(trial for trial in answer["trials"] if trial["size"] == answer["largest"])
        allocated, _ = bare(*words, trial["size"])  # It reserves more, since it has no limit.
        assert trial["allocated_bytes"] == allocated

    return check


def test_libraries_are_imported_for_the_first_size_and_once_for_all_others(ask, script, library, tmp_path):
    library("with open('imports', 'a') as file: file.write('x')")
    words = script("import library, sys\nstep(torch.empty(int(sys.argv[1]), 256))")
    assert len(ask(*SEARCH, "--allow-writes", *words, "{B}")["trials"]) > 2
    assert (tmp_path / "imports").read_text() == "xx"


def test_a_size_does_not_find_the_files_of_another(ask, script, assert_as_bare, tmp_path, monkeypatch):
    # The first size writes nothing.
    words = script("""
        import os, sys, tempfile
        size = int(sys.argv[1])
        for path in ("checkpoint", tempfile.gettempdir() + "/checkpoint"):
            if os.path.exists(path):
                resumed = torch.empty(2**20, device="cuda")
            if size > 8000:
                open(path, "w").close()
        step(torch.empty(size, 256))
    """)
    answer = ask(*SEARCH, *words, "{B}")
    assert not (tmp_path / "checkpoint").exists()
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    assert_as_bare(answer, words)


@pytest.mark.slow
def test_a_library_that_reads_the_arguments_as_it_is_imported_gets_each_size(ask, script, library, assert_as_bare):
    library("import sys\nsize = int(sys.argv[1])")
    words = script("import library\nstep(torch.empty(library.size, 256))")
    assert_as_bare(ask(*SEARCH, *words, "{B}"), words)


def test_an_interrupted_search_leaves_no_process_and_no_folder(memcast, script, tmp_path, monkeypatch):
    words = script("""
        import os, sys, time
        if int(sys.argv[1]) > 8000:
            with open("pid", "w") as file:
                file.write(str(os.getpid()))
            os.rename("pid", "started")
            time.sleep(600)
        step(torch.empty(int(sys.argv[1]), 256))
    """)
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    with subprocess.Popen([*memcast.words, *SEARCH, "--allow-writes", *words, "{B}"]) as search:
        while search.poll() is None and not (tmp_path / "started").exists():
            time.sleep(0.1)
        search.send_signal(signal.SIGTERM)
    assert search.returncode == -signal.SIGTERM
    assert not list((tmp_path / "temporary").iterdir())
    assert not Path("/proc", (tmp_path / "started").read_text()).exists()


def test_the_ranks_of_torchrun_are_forks_of_a_warm_launcher(ask, script, library, tmp_path):
    library("with open('imports', 'a') as file: file.write('x')")
    script("import library, sys\ntorch.distributed.init_process_group()\nstep(torch.empty(int(sys.argv[1]), 256))")
    launch = ("--", "torchrun", "--nproc-per-node", "2", "train.py")
    answer = ask(*SEARCH, "--allow-writes", *launch, "{B}")
    assert len(answer["trials"]) > 2
    assert (tmp_path / "imports").read_text() == "xxx"  # Two ranks at the first size, and the warm launcher.
    last = answer["trials"][-1]
    assert last["allocated_bytes"] == ask("estimate", *launch, last["size"])["peak"]["allocated_bytes"]
