"""Times `memcast.estimate` on ResNet-50 beside MemTracker, in one process. `make bench-modules` runs it."""

import statistics
import timeit

import torch
import torchvision
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.distributed._tools.mem_tracker import MemTracker

import memcast

SHAPE = (32, 3, 224, 224)


def with_memcast() -> None:
    with torch.device("meta"):
        model, images = torchvision.models.resnet50(), torch.zeros(SHAPE)
    memcast.estimate(model, images)


def with_mem_tracker() -> None:
    with FakeTensorMode():
        model, images = torchvision.models.resnet50(), torch.zeros(SHAPE)
        optimizer, tracker = torch.optim.Adam(model.parameters()), MemTracker()
        tracker.track_external(model, optimizer, images)
        with tracker:
            for _ in range(2):
                model(images).mean().backward()
                optimizer.step()
                optimizer.zero_grad()
                tracker.reset_mod_stats()


for way in (with_memcast, with_mem_tracker):
    print(f"{way.__name__}: {statistics.median(timeit.repeat(way, number=1, repeat=5)):.2f} s")
