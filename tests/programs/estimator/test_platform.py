"""What decides a figure besides the model: cuDNN's version, and the allocator's variables."""

import pytest
import torch
from torch import Tensor, nn

MIB = 2**20
INFERENCE = ["--mode", "inference"]


class Attention(nn.Module):
    def forward(self, queries: Tensor, keys: Tensor, mask: Tensor) -> Tensor:
        return torch.nn.functional.scaled_dot_product_attention(queries, keys, keys, mask, enable_gqa=True)


@pytest.fixture
def attend(memcast, save):
    shapes = ["4x32x4096x128:bfloat16", "4x8x4096x128:bfloat16", "4096x4096:bool"]
    job = ["estimate", save(Attention()), *(f"--input-shape={shape}" for shape in shapes), *INFERENCE]
    return lambda *options: memcast.json(*job, *options)


@pytest.mark.parametrize(
    ("card", "cudnn", "allocated"),  # Null GPU, with NULL_GPU_CUDNN.
    [
        ("h100", "9.15.1", 352_322_560),
        ("b200", "91501", 352_322_560),
        ("h100", "9.15.0", 20_787_495_424),
        ("rtx-5090", "9.15.1", 20_762_460_672),
    ],
)
def test_a_new_cudnn_s_attention_comes_first_on_data_centre_cards(card, cudnn, allocated, attend):
    assert attend("--gpu", card, "--cudnn", cudnn)["peak"]["allocated_bytes"] == allocated


def test_the_report_says_why_attention_is_written_out(attend):
    [warning] = attend("--gpu", "h100")["warnings"]
    assert "math kernel" in warning
    assert "flash needs a call without a mask" in warning
    assert "as many batches and heads of keys as of queries" in warning
    assert "--cudnn" in warning
    assert attend("--gpu", "h100", "--attention", "math")["warnings"] == []
    assert attend("--gpu", "h100", "--cudnn", "9.15.1")["warnings"] == []


@pytest.fixture
def relu(save):
    return [save(nn.ReLU()), "--input-shape", str(17 * MIB // 4), *INFERENCE]


@pytest.mark.parametrize("variable", ["PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"])
def test_the_environment_gives_the_allocator_s_settings(variable, memcast, relu):
    environment = {variable: "pinned_use_cuda_host_register:True, roundup_power2_divisions:2"}
    profile = memcast.json("estimate", *relu, env=environment)
    assert profile["peak"]["allocated_bytes"] == 2 * 24 * MIB  # The sizes from 16 MiB on are 16, 24 and 32.
    assert (profile["confidence"], profile["setup"]["allocator"]) == ("exact", "roundup_power2_divisions:2")
    memcast(
        "gate", *relu, "--metric", "allocated", "--max-peak", "40MiB", "--keep-output=false", env=environment, status=1
    )
    assert "allocator" not in memcast.json("estimate", *relu, "--allocator", "", env=environment)["setup"]
    assert variable in memcast.refusal("estimate", *relu, env={variable: "roundup_power2_divisions:0"})


def test_the_older_variable_wins_as_in_pytorch(memcast, relu):
    environment = {"PYTORCH_CUDA_ALLOC_CONF": "", "PYTORCH_ALLOC_CONF": "expandable_segments:True"}
    assert "allocator" not in memcast.json("estimate", *relu, env=environment)["setup"]


def test_only_settings_that_can_change_a_figure_make_it_approximate(memcast, relu):
    for settings, confidence in [
        ("pinned_num_register_threads:8", "exact"),
        ("garbage_collection_threshold:0.6", "approximate"),
    ]:
        assert memcast.json("estimate", *relu, "--allocator", settings)["confidence"] == confidence


@pytest.mark.parametrize(("card", "total"), [("rtx-3090", "23.56"), ("a10g", "21.98"), ("h200", "139.72")])
def test_a_card_s_total_prints_as_in_public_logs(card, total, memcast, relu):
    assert f"{memcast.json('estimate', *relu, '--gpu', card)['setup']['total_bytes'] / 2**30:.2f}" == total
