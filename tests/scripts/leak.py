"""A tagger whose memory grows at every step: it keeps its predictions, and validates without no_grad."""

import torch
from torch import nn

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"

model = nn.Sequential(
    nn.Embedding(5000, 256), nn.Linear(256, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 200)
).to(device)
criterion = nn.CrossEntropyLoss()
optimizer = torch.optim.Adam(model.parameters())


def batch():
    return torch.randint(0, 5000, (4096,)).to(device), torch.randint(0, 200, (4096,)).to(device)


predictions = []
validation_loss = 0
for _ in range(4):
    words, tags = batch()
    logits = model(words)
    loss = criterion(logits, tags)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    predictions.append(logits)

    words, tags = batch()
    validation_loss += criterion(model(words), tags)

print(f"validation loss {validation_loss / len(predictions):.3f}")
