"""Train a small image classifier, evaluate it and save the weights."""

import argparse

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

parser = argparse.ArgumentParser()
parser.add_argument("--batch-size", type=int, default=32)
parser.add_argument("--epochs", type=int, default=1)
args = parser.parse_args()

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"


def block(inputs, outputs):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
    )


def loader(batches, shuffle):
    size = batches * args.batch_size
    data = TensorDataset(torch.randn(size, 3, 64, 64), torch.randint(0, 10, (size,)))
    return DataLoader(data, batch_size=args.batch_size, shuffle=shuffle, num_workers=2, pin_memory=True)


model = nn.Sequential(
    block(3, 32), block(32, 64), block(64, 128), nn.Flatten(), nn.Dropout(0.5), nn.Linear(128 * 8 * 8, 10)
).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9, weight_decay=5e-4)
train_loader, test_loader = loader(3, shuffle=True), loader(2, shuffle=False)

for epoch in range(args.epochs):
    model.train()
    running_loss = 0.0
    for images, labels in train_loader:
        images, labels = images.to(device, non_blocking=True), labels.to(device, non_blocking=True)
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        running_loss += loss.item()

    model.eval()
    correct = 0
    with torch.no_grad():
        for images, labels in test_loader:
            images, labels = images.to(device), labels.to(device)
            correct += (model(images).argmax(dim=1) == labels).sum().item()
    print(
        f"epoch {epoch}: loss {running_loss / len(train_loader):.3f}, accuracy {correct / len(test_loader.dataset):.1%}"
    )

torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, "classifier.pt")
