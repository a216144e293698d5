import os
import pty
import re
import subprocess

import pytest
from torch import nn

DRAWN = re.compile(r"\x1b\[K\x1b\[\?7l(.*?)\x1b\[\?7h\r")


def on_terminal(memcast, *words, kind="xterm"):
    """What the command writes to a terminal that is its standard error."""
    screen, terminal = pty.openpty()
    command = [str(word) for word in (*memcast.words, *words)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=terminal, env=os.environ | {"TERM": kind}):
        os.close(terminal)
        written = b""
        with pytest.raises(OSError, match="Input/output error"):  # Linux's end of file for a terminal.
            while True:
                written += os.read(screen, 65536)
    os.close(screen)
    return written.decode()


def test_a_search_names_what_it_tries_and_then_erases_the_line(memcast, save):
    written = on_terminal(memcast, "fit", save(nn.Linear(8, 8), "a\x1b[2J.pt"), "--input-shape", "Bx8")
    lines = DRAWN.findall(written)
    assert lines[0] == r"Loading a\x1b[2J.pt"
    assert "Trying B = 1: Step 2" in lines
    assert lines[-1] == ""
    assert DRAWN.sub("", written) == ""


def test_an_error_starts_on_a_clean_line(memcast, save):
    written = on_terminal(memcast, "estimate", save(nn.Linear(8, 8)), "--input-shape", "8x9")
    assert DRAWN.findall(written)[-1] == ""
    assert DRAWN.split(written)[-1].startswith("memcast: error: ")


def test_a_pipe_or_a_dumb_terminal_gets_no_progress(memcast, save):
    job = ("estimate", save(nn.Linear(8, 8)), "--input-shape", "8x8")
    assert on_terminal(memcast, *job, kind="dumb") == ""
    assert memcast(*job, env={"TERM": "xterm"}).stderr == ""
