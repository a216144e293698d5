"""Has a warm server run a command of Python's, and ends as that did: client.py SOCKET WORD..."""

import contextlib
import json
import os
import socket
import sys


def reach(address):
    """None in a confined process that was handed no socket."""
    with contextlib.suppress(KeyError, OSError):
        handed = socket.socket(fileno=os.dup(int(os.environ["WARM_PYTHON_SOCKET"])))
        if handed.getpeername() == address:
            return handed
    own = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    return None if own.connect_ex(address) else own


address, *words = sys.argv[1:]
flags = []
while words[0] in ("-P", "-u"):
    flags.append(words.pop(0))
kind = words[0] if words[0].startswith("-") else "script"
is_on_null_gpu = "libcuda.so.1" in os.environ.get("LD_PRELOAD", "")  # A real GPU would not outlive the fork.
if not (is_on_null_gpu and kind in ("script", "-c", "-m") and (dispatcher := reach(address))):
    os.execv(sys.executable, [sys.executable, *flags, *words])

code = "" if kind == "script" else words.pop(1)
request = {"kind": kind, "code": code, "arguments": words, "flags": flags}
request |= {"folder": os.getcwd(), "variables": dict(os.environ)}  # noqa: PTH109 - pathlib is slow to import.
ours, theirs = socket.socketpair()
socket.send_fds(dispatcher, [json.dumps(request).encode()], [0, 1, 2, theirs.fileno()])
theirs.close()
status = int(ours.recv(16))
if status < 0:
    os.kill(os.getpid(), -status)
sys.exit(status)
