"""A flipped bit gives the right figure or an error, and never another figure."""

import random
import subprocess
import zipfile

import pytest
import torch
from torch import nn

JOB = ["--input-shape", "8x2048", "--json", "-"]


def model():
    return nn.Sequential(nn.Linear(2048, 16), nn.ReLU())


def flipped(path, offset, bit=0):
    contents = bytearray(path.read_bytes())
    contents[offset] ^= 1 << bit
    copy = path.parent / "flipped" / path.name
    copy.parent.mkdir(exist_ok=True)
    copy.write_bytes(contents)
    return copy


def test_a_flipped_size_in_the_table_of_weights_is_found(memcast, capture):
    path = capture("exported", model(), torch.zeros(2, 2048))
    error = memcast.refusal("estimate", flipped(path, path.read_bytes().index(b'"as_int": 16') + 10), *JOB)
    assert "weights_config.json does not match its checksum" in error


@pytest.mark.parametrize("kind", ["scripted", "exported"])
def test_bits_that_a_fixed_seed_flips(kind, memcast, capture):
    path = capture(kind, model(), torch.zeros(2, 2048))
    right = memcast("estimate", path, *JOB).stdout
    with zipfile.ZipFile(path) as archive:
        weights = max(archive.infolist(), key=lambda record: record.file_size)
    places = [*range(weights.header_offset), *range(weights.header_offset + weights.file_size, path.stat().st_size)]
    dice = random.Random(1)
    for offset in dice.sample(places, 20):
        command = [*memcast.words, "estimate", flipped(path, offset, dice.randrange(8)), *JOB]
        done = subprocess.run(command, capture_output=True, text=True)
        assert (done.returncode, done.stdout) in [(0, right), (2, "")], offset


def test_a_file_without_checksums_opens(memcast, save):
    path = save(model())
    contents = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        for record in archive.infolist():
            contents = contents.replace(record.CRC.to_bytes(4, "little"), bytes(4))
    right = memcast("estimate", path, *JOB).stdout
    path.write_bytes(contents)
    assert memcast("estimate", path, *JOB).stdout == right


@pytest.mark.parametrize(
    "change",
    [lambda text: text[:-9], lambda text: text.replace(b'"graph"', b'"graf"'), lambda text: b"[1]"],
)
def test_a_program_that_is_not_as_pytorch_writes_it_gets_a_plain_error(change, memcast, capture, rezip):
    path = capture("exported", model(), torch.zeros(2, 2048))
    changed = rezip(path, lambda name, contents: change(contents) if name == "models/model.json" else contents)
    assert "json.exception" not in memcast.refusal("estimate", changed, *JOB)
