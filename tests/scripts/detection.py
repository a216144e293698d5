"""A one-stage detector: images and targets as lists, anchors matched by overlap, and suppression of what is found."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader

torch.manual_seed(0)
CLASSES, STRIDE, SIZE = 20, 8, 256


class Scenes(torch.utils.data.Dataset):
    def __len__(self):
        return 12

    def __getitem__(self, index):
        corners = torch.rand(1 + index % 5, 2) * (SIZE - 64)
        boxes = torch.cat([corners, corners + 40], dim=1)
        return torch.rand(3, SIZE, SIZE), {"boxes": boxes, "labels": torch.randint(CLASSES, (len(boxes),))}


def overlap(first, second):
    sides = torch.min(first[:, None, 2:], second[:, 2:]) - torch.max(first[:, None, :2], second[:, :2])
    shared = sides.clamp(min=0).prod(2)
    areas = [(boxes[:, 2:] - boxes[:, :2]).prod(1) for boxes in (first, second)]
    return shared / (areas[0][:, None] + areas[1] - shared)


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        widths = [(3, 32), (32, 64), (64, 128)]
        self.backbone = nn.Sequential(*(nn.Sequential(nn.Conv2d(a, b, 3, 2, 1), nn.ReLU()) for a, b in widths))
        self.head = nn.Conv2d(128, CLASSES + 4, 3, padding=1)
        centres = torch.cartesian_prod(*[torch.arange(0.0, SIZE, STRIDE)] * 2)
        self.register_buffer("anchors", torch.cat([centres - 20, centres + 20], dim=1))

    def forward(self, images, targets=None):
        outputs = self.head(self.backbone(torch.stack(images))).flatten(2).transpose(1, 2)
        if targets is None:
            return [self.detect(output) for output in outputs]
        losses = {"class": 0, "box": 0}
        for output, target in zip(outputs, targets, strict=True):
            if not (target["boxes"][:, 2:] > target["boxes"][:, :2]).all():
                raise ValueError("a box is empty")
            best, matches = overlap(self.anchors, target["boxes"]).max(dim=1)
            positive = best > 0.4
            losses["class"] += F.cross_entropy(output[positive, 4:], target["labels"][matches[positive]])
            losses["box"] += F.l1_loss(output[positive, :4], (target["boxes"][matches] - self.anchors)[positive])
        return losses

    def detect(self, output):
        scores, labels = output[:, 4:].sigmoid().max(dim=1)
        found = scores > 0.05
        boxes, scores, labels = (self.anchors + output[:, :4])[found], scores[found], labels[found]
        order = scores.argsort(descending=True)
        kept = order[overlap(boxes[order], boxes[order]).triu(1).amax(dim=0) < 0.5][:100]
        return {"boxes": boxes[kept], "scores": scores[kept], "labels": labels[kept]}


model = Detector().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
loader = DataLoader(Scenes(), batch_size=4, collate_fn=lambda batch: tuple(zip(*batch, strict=True)))
for images, targets in loader:
    images = [image.cuda() for image in images]
    loss = sum(model(images, [{key: value.cuda() for key, value in each.items()} for each in targets]).values())
    if not torch.isfinite(loss):
        raise SystemExit("the loss has diverged")
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

model.eval()
with torch.no_grad():
    print([len(found["boxes"]) for found in model(images)])
