"""Models that would take the machine, each under a cap on memory and on time that it must stay inside."""

import importlib
import json
import zipfile

import pytest
import torch
from torch import Tensor, nn

SOURCE = """
import torch
from torch import Tensor

class Model(torch.nn.Module):
    @torch.jit.export
    def __getstate__(self):
        return torch.zeros(8), self.training

    @torch.jit.export
    def __setstate__(self, state: tuple[Tensor, bool]):
        x, self.training = state
        {on_load}

    def forward(self, x):
        {forward}
        return x
"""
BOTH = pytest.mark.parametrize("when", ["forward", "on_load"])


@pytest.fixture
def capped(memcast):
    caps = [f"--data={3 * 2**30}", f"--stack={2**23}", "--cpu=30"]
    return memcast.under("timeout", "--signal=KILL", "120", "prlimit", *caps)


@pytest.fixture
def job():
    return lambda path, *options: ["estimate", path, "--input-shape", "8", "--mode", "inference", *options]


@pytest.fixture
def running(save, tmp_path, monkeypatch):
    """A file that runs these lines in `forward`, or as it loads."""

    def make(*lines, when="forward"):
        parts = {"forward": "pass", "on_load": "pass"} | {when: "\n        ".join(lines)}
        name = f"model_{abs(hash((lines, when, tmp_path)))}"
        (tmp_path / f"{name}.py").write_text(SOURCE.format(**parts))
        monkeypatch.syspath_prepend(tmp_path)
        return save(importlib.import_module(name).Model())

    return make


@BOTH
def test_a_model_cannot_write_a_file(when, capped, job, running, tmp_path):
    path = running(f"torch.save(x, {str(tmp_path / 'stolen')!r})", when=when)
    assert "calls aten::save, and may not read or write files" in capped.refusal(*job(path))
    assert not (tmp_path / "stolen").exists()


@BOTH
def test_a_model_cannot_read_or_map_a_file(when, capped, job, running, tmp_path):
    path = running(f"print(torch.from_file({str(tmp_path / 'made')!r}, True, 8))", when=when)
    assert "calls aten::from_file" in capped.refusal(*job(path))
    assert not (tmp_path / "made").exists()


@BOTH
def test_a_model_cannot_print_into_the_json(when, capped, job, running):
    path = running("print('one')", "torch._print('two')", "torch.ops.aten.warn('three')", when=when)
    done = capped(*job(path, "--json", "-"))
    assert json.loads(done.stdout)["kind"] == "predicted"
    assert done.stderr == ""


@pytest.mark.parametrize("body", ["count += 1", "x = x + 1"])
def test_an_endless_loop_meets_the_limit_on_iterations(body, capped, job, running):
    path = running("count = x.dim()", "while count > 0:", f"    {body}", "x = x + count")
    error = capped.refusal(*job(path, "--steps", "1"), status=3)
    assert "more iterations in a step than the limit of 200000" in error
    assert "--limit iterations=" in error


def test_a_limit_can_be_moved(capped, job, running):
    path = running("for _ in range(100):", "    x = x + 1")
    capped(*job(path, "--limit", "iterations=100"))
    capped.refusal(*job(path, "--limit", "iterations=99"), status=3)
    assert "is not a limit" in capped.refusal(*job(path, "--limit", "patience=3"))


def test_an_endless_loop_in_loading_meets_the_limit_on_time(capped, job, running):
    path = running("count = x.dim()", "while count > 0:", "    count = count % 7 + 1", "print(count)", when="on_load")
    assert "--limit load-seconds=" in capped.refusal(*job(path, "--limit", "load-seconds=2"), status=3)


def test_slow_work_on_the_cpu_meets_the_limit_on_time(capped, job, running):
    path = running(
        "square = torch.ones(2000, 2000)", "for _ in range(10000):", "    square = square @ square", "print(square)"
    )
    assert "--limit seconds=" in capped.refusal(*job(path, "--limit", "seconds=2"), status=3)


@BOTH
@pytest.mark.parametrize("swelling", ["torch.ones(100000, 100000 * x.dim()).sum()", "len([1] * (x.dim() * 67108864))"])
def test_huge_host_data_meets_the_limit_on_memory(swelling, when, capped, job, running):
    path = running(f"print({swelling})", when=when)
    assert "--limit host-memory=" in capped.refusal(*job(path, "--limit", "host-memory=400MiB"), status=3)


def test_a_huge_host_tensor_is_refused_by_default(capped, job, running):
    error = capped.refusal(*job(running("print(torch.ones(100000, 100000 * x.dim()).sum())")), status=3)
    assert "a tensor on the CPU takes more host memory than the limit of 2.0 GiB" in error


@pytest.mark.parametrize("sizes", [[2**40, 2**40], [2**62], [2**58]])
def test_sizes_that_overflow_are_refused(sizes, capped, job, running):
    error = capped.refusal(*job(running(f"x = x.new_zeros({sizes}).add(1)")))
    assert "overflow" in error or "exbibyte" in error


@torch.jit.interface
class Callee(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        pass


class End(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x


class Caller(nn.Module):
    inner: Callee

    def __init__(self):
        super().__init__()
        self.inner = End()

    def forward(self, x: Tensor) -> Tensor:
        return self.inner.forward(x)


def test_deep_module_calls_meet_the_limit_on_depth(capped, job, save):
    model = torch.jit.script(Caller())
    for _ in range(600):
        outer = torch.jit.script(Caller())
        outer._c.setattr("inner", model._c)
        model = outer
    path = save(model)
    assert "nested deeper than the limit of 500" in capped.refusal(*job(path), status=3)
    capped(*job(path, "--limit", "depth=700"))


def test_deeply_nested_code_meets_the_limit_of_the_stack(capped, job, save, rezip):
    nested = b"return " + b"(" * 200_000 + b"x" + b")" * 200_000
    path = rezip(save(End()), lambda name, code: code.replace(b"return x", nested) if name.endswith(".py") else code)
    assert "nested deeper than the limit of the stack" in capped.refusal(*job(path), status=3)


def test_an_archive_that_inflates_is_refused_unread(capped, job, save):
    path = save(End())
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("model/code/padding.py", "w") as record,
    ):
        for _ in range(300):
            record.write(b" " * 2**20)
    assert "inflates by more than the limit of 256.0 MiB" in capped.refusal(*job(path), status=3)
    capped(*job(path, "--limit", "inflation=1GiB"))


def test_a_crash_inside_libtorch_is_an_error_and_no_figure(capped, job, running):
    path = running("print(torch.ops.aten.__round_to_zero_floordiv(1, x.dim() - 1))")
    assert "crashed" in capped.refusal(*job(path), status=3)
