"""Traces and exports that show that they are not their Python modules."""

import pytest
import torch
from torch import Tensor, nn
from torch.export import Dim
from transformers import LlamaConfig, LlamaForCausalLM

MIB = 2**20
ROWS = ["--input-shape", "65536x256"]
INFERENCE = ["--mode", "inference"]
FILE_ITSELF = ["--runtime", "script"]
RECORDED = pytest.mark.parametrize("kind", ["traced", "exported"])


@pytest.fixture
def passes_only_as_itself(memcast):
    def check(sign, *job):
        report = memcast("gate", *job, status=3).stdout
        assert sign in report
        assert "Your Python script may take more" in report
        assert memcast.json("gate", *job, *FILE_ITSELF)["jobs"][0]["confidence"] == "exact"

    return check


class Masked(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(256, 8, 512, batch_first=True)

    def forward(self, x: Tensor, blocked: Tensor) -> Tensor:
        return self.layer(x, blocked)


@RECORDED
def test_multihead_attention_has_lost_its_fast_path(kind, capture, passes_only_as_itself):
    path = capture(kind, Masked().eval(), torch.zeros(2, 64, 256), torch.zeros(64, 64, dtype=torch.bool))
    passes_only_as_itself("fast path", path, "--input-shape", "8x64x256", "--input-shape", "64x64:bool", *INFERENCE)


@pytest.mark.parametrize(("kind", "mode"), [("scripted", "inference"), ("exported", "train")])
def test_multihead_attention_is_itself_where_no_path_is_lost(kind, mode, capture, memcast):
    path = capture(kind, Masked(), torch.zeros(2, 64, 256), torch.zeros(64, 64, dtype=torch.bool))
    memcast("gate", path, "--input-shape", "8x64x256", "--input-shape", "64x64:bool", "--mode", mode)


class GroupedQueries(nn.Module):
    def __init__(self):
        super().__init__()
        sizes = {"vocab_size": 100, "hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1}
        self.model = LlamaForCausalLM(LlamaConfig(**sizes, num_attention_heads=4, num_key_value_heads=2))

    def forward(self, ids: Tensor) -> Tensor:
        return self.model(input_ids=ids, labels=ids, use_cache=False)[0]


@RECORDED
def test_transformers_takes_another_way_through_attention(kind, capture, passes_only_as_itself, memcast, tmp_path):
    path = capture(kind, GroupedQueries(), torch.zeros(2, 32, dtype=torch.long))
    memcast("strip", path, tmp_path / "stripped")
    for file in (path, tmp_path / "stripped"):
        passes_only_as_itself("transformers takes", file, "--gpu", "t4", "--autocast", "float16")


class Clamp(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.clamp(-1, 1)

    @staticmethod
    def backward(context, gradient):
        return gradient


clamp = Clamp.apply


class WithFunction(nn.Linear):
    def forward(self, x):
        return Clamp.apply(super().forward(x))


class WithAlias(nn.Linear):
    def forward(self, x):
        x = super().forward(x)
        return clamp(x)


class WithParent(nn.Linear):
    def forward(self, x):
        return super().forward(x).relu()


class Reverse(Clamp):
    @staticmethod
    def forward(context, x):
        return x


class WithIdentity(nn.Linear):
    def forward(self, x):
        return Reverse.apply(x @ self.weight)


class Unregistered(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(WithParent(256, 256), nn.Linear(256, 256), nn.ReLU())

    def forward(self, x):
        x = self.layers[:2](x)
        loss = nn.MSELoss()
        return loss(nn.ReLU()(x), x.detach())


@pytest.mark.parametrize("strict", [False, True])
def test_unregistered_modules_and_strict_exports_are_no_custom_functions(strict, memcast, tmp_path):
    torch.export.save(torch.export.export(Unregistered(), (torch.zeros(2, 256),), strict=strict), tmp_path / "m.pt2")
    memcast("gate", tmp_path / "m.pt2")


@RECORDED
def test_a_subclass_of_multihead_attention_has_lost_it_too(kind, capture, passes_only_as_itself):
    path = capture(kind, nn.Sequential(SelfAttention(64, 4, batch_first=True)).eval(), torch.zeros(2, 8, 64))
    passes_only_as_itself("fast path", path, "--input-shape", "4x8x64", *INFERENCE)


@pytest.mark.parametrize("module", [WithFunction, WithAlias, WithIdentity])
def test_a_custom_function_has_lost_its_backward(module, capture, passes_only_as_itself, memcast):
    path = capture("exported", nn.Sequential(module(256, 256)), torch.zeros(2, 256))
    passes_only_as_itself("autograd.Function", path, *ROWS)
    memcast("gate", path, *ROWS, *INFERENCE)


def test_a_call_of_the_parent_s_forward_is_no_custom_function(capture, memcast):
    memcast("gate", capture("exported", WithParent(256, 256), torch.zeros(2, 256)), *ROWS)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(256, 256)

    def forward(self, x: Tensor, unread: Tensor | None = None) -> Tensor:
        return self.layer(x).relu()


class Blocks(nn.Module):
    def __init__(self):
        super().__init__()
        self.plain, self.given_more = Block(), Block()

    def forward(self, x: Tensor) -> Tensor:
        x = self.plain(x)
        return self.given_more(x, x.detach() * 2)


@RECORDED
def test_a_checkpoint_keeps_arguments_that_the_graph_does_not_show(kind, capture, passes_only_as_itself, memcast):
    path = capture(kind, Blocks(), torch.zeros(2, 256))
    passes_only_as_itself("all of a call's arguments", path, *ROWS, "--checkpoint", "given_more")
    memcast("gate", path, *ROWS)
    memcast("gate", path, *ROWS, "--checkpoint", "*.layer")
    memcast("gate", path, *ROWS, "--checkpoint", "plain", status=0 if kind == "exported" else 3)  # A trace has no code.


class Mixed(nn.Module):
    def __init__(self, is_on):
        super().__init__()
        self.is_on = is_on

    def forward(self, x):
        if self.is_on:
            with torch.autocast("cuda"):
                return x @ x.new_empty(256, 256)
        with torch.autocast("cuda", enabled=False):
            return x.float() @ x.new_empty(256, 256)


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
@pytest.mark.skipif(torch.cuda.is_available(), reason="with a GPU, PyTorch stores the block as it is")
@pytest.mark.parametrize("options", [[], ["--autocast", "float16"]])
@pytest.mark.parametrize(("is_on", "element_bytes"), [(True, 2), (False, 4)])
def test_an_autocast_block_that_was_exported_without_a_gpu(is_on, element_bytes, options, capture, memcast):
    job = ["estimate", capture("exported", Mixed(is_on), torch.zeros(2, 256)), *ROWS, *INFERENCE, *options]
    profile = memcast.json(*job)
    assert profile["modules"][0]["fwd_out_bytes"] == 65536 * 256 * element_bytes
    assert profile["confidence"] == "approximate"
    assert memcast.json(*job, *FILE_ITSELF)["modules"][0]["fwd_out_bytes"] == 64 * MIB


class SelfAttention(nn.MultiheadAttention):
    def forward(self, x):
        return super().forward(x, x, x, need_weights=False)[0]


def test_an_export_whose_view_would_fail_on_the_gpu_says_so(export, memcast):
    path = export(SelfAttention(64, 4), torch.zeros(32, 8, 64), dynamic=[{1: Dim.DYNAMIC}])
    [warning] = memcast.json("estimate", path, "--input-shape", "32x8x64")["warnings"]
    assert "would fail on a GPU as it is" in warning
