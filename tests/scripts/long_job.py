"""100 epochs of 10,000 batches, with an evaluation that takes more than training."""

import argparse

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int, default=100)
parser.add_argument("--batches", type=int, default=10_000)
args = parser.parse_args()


def loader(batches, size, **options):
    return DataLoader(
        TensorDataset(torch.randn(batches * size, 16), torch.randint(10, (batches * size,))), size, **options
    )


model = nn.Sequential(nn.Linear(16, 2048), nn.ReLU(), nn.Linear(2048, 2048), nn.ReLU(), nn.Linear(2048, 10)).cuda()
optimizer = torch.optim.Adam(model.parameters())
training, validation = loader(args.batches, 32, shuffle=True), loader(4, 4096)
for epoch in range(args.epochs):
    model.train()
    for step, (x, y) in enumerate(training):
        loss = nn.functional.cross_entropy(model(x.cuda()), y.cuda())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 1000 == 999:
            print(epoch, step, loss.item())
    model.eval()
    with torch.no_grad():
        print(sum((model(x.cuda()).argmax(1) == y.cuda()).sum().item() for x, y in validation))
