"""A tagger whose batches are padded to their longest sentence. One sentence, late in the epoch, is far the longest."""

import argparse

import torch
from torch import nn
from torch.utils.data import DataLoader

parser = argparse.ArgumentParser()
parser.add_argument("--sentences", type=int, default=40_000)
count = parser.parse_args().sentences

torch.manual_seed(0)
lengths = torch.randint(8, 64, (count,)).tolist()
lengths[count * 3 // 4] = 700
sentences = [torch.ones(length, dtype=torch.long) for length in lengths]


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(1000, 256)
        self.layer = nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
        self.head = nn.Linear(256, 1000)

    def forward(self, ids):
        return self.head(self.layer(self.embed(ids), src_key_padding_mask=ids == 0))


model = Tagger().cuda()
optimizer = torch.optim.AdamW(model.parameters())
for ids in DataLoader(sentences, 16, collate_fn=lambda batch: nn.utils.rnn.pad_sequence(batch, batch_first=True)):
    ids = ids.cuda()
    nn.functional.cross_entropy(model(ids).flatten(0, 1), ids.flatten(), ignore_index=0).backward()
    optimizer.step()
    optimizer.zero_grad()
