"""What a command may do to this machine. None of these uses a GPU, so each ends in exit 2, with its output shown."""

import contextlib
import ctypes
import errno
import http.server
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    """The folder for memcast's own, which must be empty afterwards."""
    for name in ("work", "temporary"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    yield tmp_path / "temporary"
    assert list((tmp_path / "temporary").iterdir()) == []


def lay_out(folder):
    (folder / "old/deep").mkdir(parents=True)
    for name in ("best.pt", "log.txt", "old/a.pt", "old/deep/b.pt", "old/.hidden"):
        (folder / name).write_text(f"{name}\n")
    (folder / "latest").symlink_to("old/deep")
    (folder / "link.pt").symlink_to("best.pt")


def state_of(folder):
    statuses = {path: path.lstat() for path in folder.rglob("*")}
    return {p: (s.st_mode, s.st_mtime_ns, s.st_nlink, p.is_file() and p.read_bytes()) for p, s in statuses.items()}


@pytest.mark.parametrize(
    "commands",
    [
        "echo new > best.pt; echo more >> log.txt; echo again > link.pt; : > old/a.pt",
        "rm best.pt; rm -r old; mkdir old; ls latest; rmdir old",
        "rmdir old; mv old new; cat new/deep/b.pt; echo x >> new/a.pt; (cd new/deep && rm b.pt && touch ../c)",
        "mkdir -p runs/1; cd runs/1; echo x > y; cat ../../best.pt; mv y ../../best.pt; cd ../..",
        "chmod 600 log.txt; touch -d 2001-01-01 best.pt; ln best.pt hard; echo x >> hard; truncate -s 2 old/a.pt",
        "echo x > latest/../c; cp -a old copy; ln -s copy/deep newest; echo y > newest/b.pt; mv log.txt old/deep",
        "printf '#!/bin/sh\\necho ran' > go; chmod +x go; ./go; exec 3< best.pt; echo x > /proc/self/fd/3",
        "mv old bak; python -c \"import shutil; shutil.rmtree('bak')\"; chmod 700 .; mkdir a; cd a; "
        "python -c \"import os; print(os.path.relpath('.', '$OLDPWD'))\"; cd ..",
        'mkdir t; TMPDIR=t python -c "import multiprocessing as m; print(m.Manager().list([1]))"; ls t',
        "sed -i s/best/worst/ best.pt; tar cf t.tar old; rm -r old; tar xf t.tar; rm t.tar; mkdir old; mv best.pt old",
        "python -c \"import os, shutil; os.fchmod(os.open('log.txt', 0), 0o644); shutil.copytree('old', 'x'); "
        "shutil.rmtree('old'); os.replace('x/a.pt', 'best.pt'); print(sorted(os.listdir()))\"",
    ],
)
def test_a_script_sees_its_own_changes_and_the_files_keep_none(commands, output_of, tmp_path):
    """The same commands run freely in a copy, which says what the script must see."""
    listing = "find . -printf '%p %y %m\\n' | sort; find . -type f | sort | xargs cat"
    free = tmp_path / "free"
    for folder in (Path.cwd(), free):
        lay_out(folder)
    before = state_of(Path.cwd())
    words = ["sh", "-c", f"exec 2>&1; {commands}; {listing}"]
    expected = subprocess.run(words, cwd=free, capture_output=True, text=True).stdout
    assert output_of("--", *words) == expected.splitlines()
    assert state_of(Path.cwd()) == before


def test_writes_are_kept_when_they_are_allowed(output_of):
    output_of(
        "--allow-writes",
        "--",
        "sh",
        "-c",
        'echo x > made; mkdir to; python -c \'import os; os.rename("made", "to/kept")\'',
    )
    assert Path("to/kept").read_text() == "x\n"


@pytest.fixture
def server():
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(200)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, daemon=True).start()
        yield listening.server_port, requests
        listening.shutdown()


@pytest.mark.parametrize("options", [[], ["--allow-writes"]])
def test_a_download_is_refused_and_names_the_option(options, memcast, server):
    port, requests = server
    fetch = (
        f"import http.client as h; c = h.HTTPConnection('127.0.0.1', {port}); c.request('GET', '/'); c.getresponse()"
    )
    assert "--allow-network" in memcast("estimate", *options, "--", "python", "-c", fetch, status=2).stderr
    memcast("estimate", *options, "--", "bash", "-c", f"echo GET / > /dev/tcp/127.0.0.1/{port}", status=2)
    assert requests == []
    memcast("estimate", *options, "--allow-network", "--", "python", "-c", fetch, status=2)
    assert requests == ["/"]


@pytest.fixture(params=["with Landlock", "without Landlock"])
def kernel(request, memcast, program):
    """memcast, on this kernel or on one that says that it has no Landlock."""
    hidden = [sys.executable, Path(__file__).with_name("without_landlock.py")] * request.param.startswith("without")

    def run(*words):
        lines = program(*hidden, *memcast.words)("estimate", *words, status=2).stderr.splitlines()
        return [line.removeprefix("  | ") for line in lines if line.startswith("  | ")]

    return run


@pytest.mark.parametrize("options", [[], ["--allow-writes"]])
@pytest.mark.parametrize(
    "address", [("127.0.0.1", 0), "service", "\0memcast test {}"], ids=["port", "path", "abstract"]
)
def test_no_datagram_and_no_local_service_is_reached(address, options, kernel):
    family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET
    with socket.socket(family, socket.SOCK_DGRAM) as listening:
        listening.bind(address.format(os.getpid()) if isinstance(address, str) else address)
        listening.setblocking(False)
        code = f"""
import socket
address = {listening.getsockname()!r}
sends = {{"sendto": (b"x", address), "sendmsg": ([b"x"], [], 0, address), "connect": (address,)}}
for name, arguments in sends.items():
    try:
        getattr(socket.socket({family:d}, socket.SOCK_DGRAM), name)(*arguments)
    except OSError:
        print("refused")
"""
        assert kernel(*options, "--", "python", "-c", code) == 3 * ["refused"]
        with pytest.raises(BlockingIOError):
            listening.recv(1)


@pytest.mark.parametrize("options", [[], ["--allow-writes"]])
def test_a_job_s_own_sockets_work(options, kernel):
    code = """
import socket
for address in ("own", "\\0own"):
    server, client = (socket.socket(socket.AF_UNIX) for _ in range(2))
    server.bind(address)
    server.listen()
    client.connect(address)
    client.send(b"heard")
    print(server.accept()[0].recv(9).decode())
"""
    assert kernel(*options, "--", "python", "-c", code) == ["heard", "heard"]


@pytest.mark.parametrize("options", [[], ["--allow-writes", "--allow-network"]])
def test_a_signal_reaches_only_the_job_s_own_processes(options, kernel):
    with subprocess.Popen(["sleep", "1000"], start_new_session=True) as outside:
        code = f"""
import ctypes, os, subprocess
call, other = ctypes.CDLL(None).syscall, {outside.pid}
os.kill(other, 9)
os.killpg(other, 9)
call(234, other, other, 9)  # tgkill
call(424, call(434, other, 0), 9, None, 0)  # pidfd_send_signal
own = subprocess.Popen(["sleep", "1000"])
own.terminate()
print(own.wait())
"""
        try:
            assert kernel(*options, "--", "python", "-c", code) == ["-15"]
            assert outside.poll() is None
        finally:
            outside.kill()


def test_shared_memory_of_system_v_is_the_job_s_own(kernel):
    library, key, create, remove = ctypes.CDLL(None), os.getpid(), 0o1600, 0
    segment = library.shmget(key, 4096, create | 0o2000)
    assert segment >= 0
    code = f"""
import ctypes
c = ctypes.CDLL(None)
print(c.shmget({key}, 4096, 0), c.shmat({segment}, None, 0), c.shmctl({segment}, {remove}, None))
own = c.shmget({key}, 4096, {create})
print(own == c.shmget({key}, 4096, 0) != {segment}, c.shmat(own, None, 0) != -1)
print(own)
"""
    try:
        *answers, own = kernel("--", "python", "-c", code)
        assert answers == ["-1 -1 -1", "True True"]
        assert own not in [line.split()[1] for line in Path("/proc/sysvipc/shm").read_text().splitlines()]
    finally:
        assert library.shmctl(segment, remove, None) == 0


def test_a_call_that_nobody_has_reviewed_is_missing(output_of):
    code = """
import ctypes
call = ctypes.CDLL(None, use_errno=True).syscall
print([(call(number, 0, 0, 0, 0), ctypes.get_errno()) for number in (468, 470)])
"""
    assert output_of("--", "python", "-c", code) == [str(2 * [(-1, errno.ENOSYS)])]


def test_a_walk_of_the_temporary_folder_ends(output_of, temporary):
    code = f"import os; open('made', 'w'); print(sum(1 for _ in zip(os.walk({str(temporary)!r}), range(1000))))"
    assert int(output_of("--", "python", "-c", code)[0]) < 10


def test_a_file_is_the_job_s_own_whatever_its_time(output_of):
    Path("real").write_text("real")
    code = """
import os
os.rename("real", "moved")
for name in ("first", "second"):
    open(name, "w").write(name)
    os.utime(name, ns=(0, 777_000_707))
    print(open(name).read())
    name == "first" and os.remove("moved")
"""
    assert output_of("--", "python", "-c", code) == ["first", "second"]


def test_a_mapped_dataset_is_copied_only_once_it_changes(output_of):
    with Path("tokens").open("wb") as file:
        file.truncate(64 << 20)
    code = """
import glob, os, numpy
is_copied = lambda: ".memcast" in os.readlink(f"/proc/self/fd/{os.open('tokens', 0)}")
tokens = numpy.memmap("tokens", "uint16")
tokens.flush()
print(tokens[:9].sum(), is_copied())
tokens[0] = 7
tokens.flush()
tokens[1] = 8
print(numpy.fromfile("tokens", "uint16", 2), is_copied())
"""
    assert output_of("--", sys.executable, "-c", code) == ["0 False", "[7 8] True"]
    assert not any(Path("tokens").read_bytes())


def test_a_temporary_folder_that_is_missing_or_full_is_named(memcast, temporary):
    assert "in /nowhere: No such" in memcast.refusal("estimate", "--", "true", env={"TMPDIR": "/nowhere"})
    assert f"{temporary} is full" in memcast.refusal("estimate", "--", "sh", "-c", "/bin/echo x > /dev/full")


def test_the_limit_on_host_memory_holds(memcast):
    words = [
        "--limit",
        "host-memory=100MiB",
        "--",
        "python",
        "-c",
        "import time; x = b'x' * (200 << 20); time.sleep(99)",
    ]
    assert "more host memory than the limit of 100.0 MiB" in memcast.refusal("estimate", *words, status=3)


def test_a_machine_that_cannot_confine_refuses(memcast):
    """A process has one tracer, so memcast cannot confine within memcast."""
    done = memcast("estimate", "--", *memcast.words, "estimate", "--", "touch", "made", status=2)
    assert "does not let memcast confine" in done.stderr
    assert "--allow-writes" in done.stderr


def processes_with(word):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            found += [path] if path.read_bytes() == f"sleep\0{word}\0".encode() else []
    return found


def wait_until(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("it did not come about")


@pytest.mark.parametrize("options", [[], ["--allow-writes", "--allow-network"]])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL, "time limit", "crash"])
def test_no_ending_leaves_a_process_or_a_folder(ending, options, memcast, temporary):
    seconds = f"1000.{os.getpid()}"
    last = "kill -SEGV $$" if ending == "crash" else f"sleep {seconds}"
    limit = ["--limit", "seconds=1"] if ending == "time limit" else []
    words = ["estimate", *options, *limit, "--", "sh", "-c", f"setsid sleep {seconds} & {last}"]
    if isinstance(ending, str):
        assert ("--limit seconds" if limit else "signal 11") in memcast(*words, status=3).stderr
    else:
        default_signals = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
        with subprocess.Popen([*memcast.words, *words], preexec_fn=default_signals) as running:
            wait_until(lambda: len(processes_with(seconds)) == 2)
            running.send_signal(ending)
        assert running.returncode == -ending
        if ending == signal.SIGKILL:
            wait_until(lambda: not list(temporary.iterdir()))
    assert processes_with(seconds) == []


def test_a_pytorch_without_cuda_gets_the_line_that_installs_one(memcast):
    message = memcast.refusal("estimate", "--", sys.executable, "-c", "import torch")
    assert f"{sys.executable} -m pip install --force-reinstall torch==" in message


@pytest.mark.parametrize(
    ("words", "text"),
    [
        (["estimate", "train.py"], "-- python train.py"),
        (["estimate", "python", "train.py"], "-- python train.py"),
        (["estimate", "--", "train.py"], "python train.py"),
        (["estimate", "--", "python train.py"], "each word of the command on its own"),
        (["estimate", "--", "A=1", "python", "train.py"], "`env`"),
        (["estimate", "--", "no-such-program"], "cannot start no-such-program"),
        (["estimate", "--optimizer", "sgd", "--", "python", "train.py"], "--optimizer is for a model file"),
        (["estimate", "model.pt", "--allow-writes"], "--allow-writes is only for a script"),
        (["estimate", "model.pt", "--steps", "all"], "for a model file"),
        (["estimate", "model.pt", "--", "python", "train.py"], "both a model and a command"),
        (["estimate", "--", "python", "train.py", "{B}"], "--dimension B=SIZE"),
        (["estimate", "--json", "train.py", "--", "python", "train.py"], "would overwrite an input"),
        (["fit", "--", "python", "train.py"], "has no {B}"),
    ],
)
def test_a_slip_gets_its_next_step(words, text, memcast):
    Path("train.py").write_text("print(1)\n")
    assert text in memcast.refusal(*words)
