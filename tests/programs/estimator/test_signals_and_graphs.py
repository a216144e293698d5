"""Fourier transforms, recurrent cells and sparse products in whole models."""

import pytest
import torch
from torch import nn

MIB = 1 << 20
INFERENCE = ("--mode", "inference", "--runtime", "script")


class Spectrum(nn.Module):
    def forward(self, x):
        return torch.fft.rfft(x)


@pytest.mark.parametrize(("length", "numbers_per_point"), [(1022, 8), (126, 2)])  # 2 x 7 x 73, and 2 x 9 x 7.
def test_a_transform_takes_its_output_and_the_allowance(length, numbers_per_point, memcast, save):
    profile = memcast.json("estimate", save(Spectrum()), "--input-shape", f"128x{length}", *INFERENCE)
    signal, spectrum, workspace = 4 * length, 8 * (length // 2 + 1), 8 * length * numbers_per_point
    assert profile["peak"]["allocated_bytes"] == pytest.approx(128 * (signal + spectrum + workspace), abs=MIB // 64)
    assert (profile["confidence"], "cuFFT" in profile["assumptions"][0]["text"]) == ("upper_bound", True)


class Cells(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.gru = nn.LSTMCell(64, 128), nn.GRUCell(128, 32)

    def forward(self, x):
        return self.gru(self.lstm(x)[0])


def test_recurrent_cells_pass_a_gate(memcast, save):
    assert "Passed" in memcast("gate", save(Cells()), "--input-shape", "8x64", "--max-peak", "2GiB").stdout


class Neighbours(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Parameter(torch.zeros(4096, 32))

    def forward(self, edges, weights):
        return torch.sparse.mm(torch.sparse_coo_tensor(edges, weights, [2048, 4096]), self.features)


def test_a_sparse_product_merges_and_compresses_its_entries(memcast, save):
    count = 16384
    shapes = ("--input-shape", f"2x{count}:int64", "--input-shape", count)
    profile = memcast.json("estimate", save(Neighbours()), *shapes, *INFERENCE)
    # As on the null GPU: zeros to add to, the result, the merged entries, 32-bit indices, and the result by columns.
    entries, result, indices = count * (16 + 4), 2048 * 32 * 4, (2048 + 1 + count) * 4
    allowance = indices
    expected = 4096 * 32 * 4 + 2 * entries + 3 * result + indices + allowance
    assert profile["peak"]["allocated_bytes"] == pytest.approx(expected, abs=1024)  # Two blocks are rounded up.
    assert profile["confidence"] == "upper_bound"
    assert memcast.json("estimate", save(Neighbours()), *shapes)["confidence"] == "upper_bound"


class Graph(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(32, 32, bias=False)
        self.register_buffer("adjacency", torch.eye(1024).to_sparse())

    def forward(self, x):
        return self.adjacency @ self.layer(x)


def test_a_sparse_buffer_is_its_indices_and_values(memcast, save):
    profile = memcast.json("estimate", save(Graph()), "--input-shape", "1024x32")
    assert profile["phases"][0]["end_allocated_bytes"] == 32 * 32 * 4 + 1024 * (16 + 4) + 1024 * 32 * 4
    assert profile["confidence"] == "upper_bound"
