"""cuDNN's recurrent layers and torchvision's operators. Each figure is the arithmetic beside it."""

import json

import pytest
import torch
import torchvision
from torch import nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.rpn import AnchorGenerator

MIB = 1 << 20
INFERENCE = ("--mode", "inference")


class LanguageModel(nn.Module):
    def __init__(self, layers):
        super().__init__()
        self.embed, self.layers, self.head = nn.Embedding(1000, 256), layers, nn.Linear(256, 1000)

    def forward(self, ids):
        return self.head(self.layers(self.embed(ids))[0])


def row_of(profile, module):
    return next(row for row in profile["modules"] if row["module"] == module)


@pytest.mark.parametrize(("kind", "gates", "kept"), [(nn.LSTM, 4, 5), (nn.GRU, 3, 6), (nn.RNN, 1, 2)])
def test_a_recurrent_language_model_follows_the_formula_and_is_approximate(kind, gates, kept, memcast, save):
    profile = memcast.json("estimate", save(LanguageModel(kind(256, 256, 2))), "--input-shape", "64x16:int64")
    assert profile["confidence"] == "approximate"
    assert [(each["module"], "formula" in each["text"]) for each in profile["assumptions"]] == [("layers", True)]
    states = 64 * 16 * 256 * 4
    reserve = (2 * kept + 1) * states
    weights = 2 * gates * (2 * 256 * 256 + 2 * 256) * 4
    first_and_last_states = (4 if kind is nn.LSTM else 2) * 2 * 16 * 256 * 4
    row = row_of(profile, "layers")
    assert row["fwd_out_bytes"] + row["fwd_tmp_bytes"] == pytest.approx(
        states + reserve + weights, abs=first_and_last_states
    )
    assert row["fwd_scratch_bytes"] == pytest.approx(weights + 2 * (gates + 1) * states, abs=first_and_last_states)


class Packed(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.LSTM(256, 128, batch_first=True, bidirectional=True)

    def forward(self, x, mask):
        packed = nn.utils.rnn.pack_padded_sequence(x, mask.sum(1).cpu(), batch_first=True, enforce_sorted=False)
        return self.layers(packed)[0].data


def test_packed_sequences_are_taken_at_their_longest(memcast, save):
    shapes = ("--input-shape", "16x64x256", "--input-shape", "16x64:bool")
    profile = memcast.json("estimate", save(Packed()), *shapes, *INFERENCE)
    assert profile["phases"][-1]["end_allocated_bytes"] - profile["phases"][0]["end_allocated_bytes"] == MIB


class Suppress(nn.Module):
    def forward(self, boxes, scores):
        return torchvision.ops.nms(boxes, scores, 0.5)


class Align(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Parameter(torch.zeros(1, 64, 64, 64))

    def forward(self, regions):
        return torchvision.ops.roi_align(self.features, regions, (8, 8))


def test_nms_takes_a_bit_for_each_pair_of_boxes_and_may_keep_them_all(memcast, save):
    count = 16384
    profile = memcast.json(
        "estimate", save(Suppress()), "--input-shape", f"{count}x4", "--input-shape", count, *INFERENCE
    )
    assert profile["confidence"] == "upper_bound"
    inputs, order, sorted_boxes, flags, picked, result = (count * size for size in (16 + 4, 8, 16, 1, 8, 8))
    assert profile["peak"]["allocated_bytes"] == inputs + order + sorted_boxes + count**2 // 8 + flags + picked + result


def test_roi_align_makes_its_output_and_a_gradient_for_the_whole_input(memcast, save):
    profile = memcast.json("estimate", save(Align()), "--input-shape", "128x5", "--optimizer", "none")
    features, regions, output, scalar = MIB, 128 * 5 * 4, 128 * 64 * 8 * 8 * 4, 512
    assert profile["phases"][1]["end_allocated_bytes"] == features + regions + output + scalar
    assert profile["peak"]["allocated_bytes"] == 2 * (features + output + scalar) + regions


@pytest.mark.parametrize(("kind", "channels"), [("RoIPool", 64), ("PSRoIPool", 4), ("PSRoIAlign", 4)])
def test_the_other_poolings_keep_an_index_for_each_value(kind, channels, memcast, save):
    pool = getattr(torchvision.ops, kind)(4, 1.0, *([2] if kind == "PSRoIAlign" else []))
    shapes = ("--input-shape", "1x64x64x64", "--input-shape", "rois=128x5")
    profile = memcast.json("estimate", save(pool), *shapes, *INFERENCE)
    assert profile["peak"]["allocated_bytes"] == MIB + 128 * 5 * 4 + 2 * 128 * channels * 4 * 4 * 4
    autocast = memcast.json("estimate", save(pool), *shapes, *INFERENCE, "--autocast", "float16")
    assert (
        autocast["peak"]["allocated_bytes"] == MIB + 128 * 5 * 4 + 3 * 128 * channels * 4 * 4 * 4
    )  # As on the null GPU.


def test_a_deformable_convolution_unfolds_a_part_of_its_batch(memcast, save):
    shapes = ("--input-shape", "40x8x10x10", "--input-shape", "40x18x8x8")
    profile = memcast.json("estimate", save(torchvision.ops.DeformConv2d(8, 16, 3)), *shapes)
    # The order of the null GPU: two buffers like the output, the columns of 20 images, and the output.
    output, columns = 40 * 16 * 8 * 8 * 4, 8 * 9 * 20 * 8 * 8 * 4
    (row,) = profile["modules"]
    assert row["fwd_scratch_bytes"] == 2 * output + columns
    assert profile["confidence"] == "exact"


def test_scripted_faster_rcnn_gets_a_labelled_estimate(memcast, save):
    stages = nn.Sequential(nn.Conv2d(3, 8, 4, 4), nn.Conv2d(8, 16, 2, 2))
    model = FasterRCNN(
        BackboneWithFPN(stages, {"0": "0", "1": "1"}, [8, 16], 8),
        num_classes=91,
        min_size=256,
        rpn_anchor_generator=AnchorGenerator(((32,), (64,), (128,)), ((0.5, 1.0, 2.0),) * 3),
    )
    job = ("estimate", save(model), "--input-shape", "images=3x256x256")

    inferred = memcast.json(*job, *INFERENCE)
    assert {"boxes.py", "poolers.py"} <= {each["source"].partition(":")[0] for each in inferred["assumptions"]}
    assert inferred["confidence"] != "exact"
    assert inferred["peak"]["allocated_bytes"] > 90_000**2 // 8  # Each class of each proposal may reach `nms`.

    trained = memcast.json(*job, "--input", "targets=" + json.dumps([{"boxes": "5x4", "labels": "5:int64"}]))
    assert trained["confidence"] != "exact"
    assert any("assumed to pass" in each["text"] for each in trained["assumptions"])
    assert row_of(trained, "roi_heads.box_head.fc6")["fwd_out_bytes"] >= 512 * 1024 * 4  # The sampled proposals.
