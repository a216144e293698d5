import zipfile

import pytest
import torch


@pytest.fixture
def save(tmp_path):
    def save_module(module, name="model.pt"):
        torch.jit.save(
            module if isinstance(module, torch.jit.ScriptModule) else torch.jit.script(module), tmp_path / name
        )
        return tmp_path / name

    return save_module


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
