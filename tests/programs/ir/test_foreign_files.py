"""Files that are no TorchScript. Each is named model.pt, since only its bytes may tell."""

import gzip
import json
import pickle
import struct
import zipfile

import pytest
import torch
from torch import nn

RECIPE = "torch.jit.save(torch.jit.script("


def layer():
    return nn.Linear(64, 64)


def safetensors(path):
    header = json.dumps({"weight": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}).encode()
    path.write_bytes(struct.pack("<Q", len(header)) + header + bytes(4))


def truncated(path):
    torch.jit.save(torch.jit.script(layer()), path)
    path.write_bytes(path.read_bytes()[:10_000])


def zipped(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("notes/readme.txt", "hello")


def writing(contents):
    return lambda path: path.write_bytes(contents)


OLD = {"_use_new_zipfile_serialization": False}
FILES = {
    "state dict": (lambda path: torch.save(layer().state_dict(), path), "a state dict", RECIPE),
    "old state dict": (lambda path: torch.save(layer().state_dict(), path, **OLD), "a state dict", RECIPE),
    "pickled model": (lambda path: torch.save(layer(), path), "a pickled model", RECIPE),
    "old pickled model": (lambda path: torch.save(layer(), path, **OLD), "a pickled model", RECIPE),
    "pickle": (writing(pickle.dumps([1])), "a Python pickle", RECIPE),
    "safetensors": (safetensors, "a safetensors file", RECIPE),
    # A ModelProto with its ir_version and producer_name.
    "onnx": (writing(b"\x08\x08\x12\x07pytorch"), "an ONNX model", RECIPE),
    "gguf": (writing(b"GGUF" + struct.pack("<IQQ", 3, 0, 0)), "a GGUF file", RECIPE),
    "flatbuffer": (
        lambda path: torch.jit.script(layer())._save_for_lite_interpreter(str(path), _use_flatbuffer=True),
        "a mobile flatbuffer",
        RECIPE,
    ),
    "lfs": (writing(b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"), "Git LFS", "git lfs pull"),
    "truncated": (truncated, "cut short", "again"),
    "html": (writing(b"\n<!DOCTYPE html><title>Sign in</title>"), "an HTML page", "raw link"),
    "gzip": (writing(gzip.compress(b"PK")), "gzip", "Unpack"),
    "zip": (zipped, "not PyTorch's", "unpack"),
    "empty": (writing(b""), "is empty", "again"),
    "folder": (lambda path: path.mkdir(), "a folder", RECIPE),
}


@pytest.mark.parametrize("kind", FILES)
def test_it_is_named_with_what_to_do(kind, memcast, tmp_path):
    make, what_it_is, what_to_do = FILES[kind]
    make(tmp_path / "model.pt")
    cause, next_step = memcast.refusal("estimate", tmp_path / "model.pt", "--input-shape", "2x64").splitlines()
    assert what_it_is in cause.partition("model.pt")[2]
    assert what_to_do in next_step
