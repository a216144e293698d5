import zipfile

import pytest
import torch


@pytest.fixture
def output_of(memcast):
    """What a command that never imports PyTorch printed."""

    def run(*words):
        lines = memcast("estimate", *words, status=2).stderr.splitlines()
        return [line.removeprefix("  | ") for line in lines if line.startswith("  | ")]

    return run


@pytest.fixture
def save(tmp_path):
    def save_module(module, name="model.pt"):
        torch.jit.save(
            module if isinstance(module, torch.jit.ScriptModule) else torch.jit.script(module), tmp_path / name
        )
        return tmp_path / name

    return save_module


@pytest.fixture
def export(tmp_path):
    def export_module(module, *args, kwargs=None, dynamic=None, finish=lambda program: program, **saving):
        program = finish(torch.export.export(module, args, kwargs, dynamic_shapes=dynamic))
        torch.export.save(program, tmp_path / "model.pt2", **saving)
        return tmp_path / "model.pt2"

    return export_module


@pytest.fixture
def capture(save, export):
    """A module as a file of that kind. The first size of the first example may vary."""

    def write(kind, module, *examples):
        if kind == "exported":
            return export(module, *examples, dynamic=[{0: torch.export.Dim.DYNAMIC}] + [None] * (len(examples) - 1))
        return save(torch.jit.trace(module, examples, check_trace=False) if kind == "traced" else module)

    return write


@pytest.fixture
def rezip(tmp_path):
    """A copy of an archive in which `change` has seen each record, by its name inside the top folder."""

    def copy(path, change=lambda name, contents: contents, compression=zipfile.ZIP_STORED):
        changed = tmp_path / f"changed_{path.name}"
        with zipfile.ZipFile(path) as source, zipfile.ZipFile(changed, "w", compression) as target:
            for name in source.namelist():
                target.writestr(name, change(name.partition("/")[2], source.read(name)))
        return changed

    return copy
