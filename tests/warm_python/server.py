"""Imports the libraries, and runs each command that comes on standard input in a fork: server.py LOGS LIBRARY..."""

import atexit
import contextlib
import gc
import importlib
import json
import os
import posix
import runpy
import signal
import socket
import sys
import tempfile
import threading
import types
from pathlib import Path


def next_request(channel):
    """Returns in a fork for each."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        message, descriptors, _, _ = socket.recv_fds(channel, 1 << 17, 4)
        if not message:
            os._exit(0)
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            channel.detach()
            return json.loads(message), descriptors
        for each in descriptors:
            os.close(each)


def fork_for(client):
    """Returns in the fork, which lives no longer than the client."""
    if (fork := os.fork()) == 0:
        os.setsid()
        return os.close(client)

    def end_fork():
        with contextlib.suppress(OSError):
            os.killpg(fork, signal.SIGKILL)

    threading.Thread(target=lambda: (os.read(client, 1), end_fork()), daemon=True).start()
    status = os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])
    end_fork()
    with contextlib.suppress(OSError):
        os.write(client, b"%d" % status)
    os._exit(0)


def take_over(request, streams, logs):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["variables"])
    tempfile.tempdir = None
    if "MEMCAST_LOGS" in os.environ:
        os.dup2(os.open(os.environ["MEMCAST_LOGS"], os.O_RDONLY), logs)


def run(request):
    kind, code, sys.argv = request["kind"], request["code"], request["arguments"]
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    script = Path(sys.argv[0]).absolute()
    if "-P" not in request["flags"]:
        sys.path.insert(0, str(script.parent if kind == "script" else Path.cwd()))
    if kind == "-m":
        sys.modules.pop(code, None)
        runpy._run_module_as_main(code)
    elif kind == "-c":
        exec(code, vars(main))
    else:
        main.__file__ = str(script)
        exec(compile(script.read_bytes(), script, "exec"), vars(main))


def run_and_exit(request):
    """As Python would, but it does not take the modules apart. That would copy most of the server's pages."""
    try:
        run(request)
        status = 0
    except SystemExit as ending:
        status = ending.code or 0
        if not isinstance(status, int):
            print(status, file=sys.stderr)
            status = 1
    except BaseException as error:
        sys.last_value, status = error, 1
        sys.excepthook(*sys.exc_info())
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    posix._exit(status)


def serve(logs, *libraries):
    gc.disable()
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # A fork would wait for ever for OpenMP's threads.
    for library in libraries:
        importlib.import_module(library)
    gc.freeze()
    gc.enable()
    request, (*streams, client) = next_request(socket.socket(fileno=0))
    fork_for(client)
    torch.set_num_threads(threads)
    take_over(request, streams, int(logs))
    run_and_exit(request)


serve(*sys.argv[1:])
