"""The modules of the demo and the zoo that need only torch."""

import torch
from torch import Tensor, nn


class TokenEmbeddings(nn.Module):
    def __init__(self, vocabulary: int, length: int, width: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary, width, padding_idx=0)
        self.positions = nn.Embedding(length, width)
        self.segments = nn.Embedding(2, width)
        self.norm = nn.LayerNorm(width)
        self.drop = nn.Dropout(0.1)

    def forward(self, ids: Tensor) -> Tensor:
        places = torch.arange(ids.size(1), device=ids.device).unsqueeze(0)
        summed = self.words(ids) + self.segments(torch.zeros_like(ids)) + self.positions(places)
        return self.drop(self.norm(summed))


class TinyClassifier(nn.Module):
    """Two embedding blocks that share their weights, six linear layers and a loss."""

    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.first = TokenEmbeddings(25, 128, width)
        self.second = self.first
        self.wide = nn.Sequential(nn.Linear(width, 4 * width), nn.Linear(4 * width, width), nn.Linear(width, width))
        self.narrow = nn.Sequential(*(nn.Linear(width, width) for _ in range(3)))
        self.loss = nn.CrossEntropyLoss()

    def forward(self, ids: Tensor, labels: Tensor) -> Tensor:
        hidden = self.narrow(self.wide(self.first(ids) + self.second(ids)))
        return self.loss(hidden[:, 0], labels)


class Demo(nn.Module):
    """A small BERT-style classifier. It learns to name each sequence's first token, so it needs no labels."""

    def __init__(self, vocabulary: int = 1000, width: int = 256) -> None:
        super().__init__()
        self.first = TokenEmbeddings(vocabulary, 512, width)
        self.second = self.first
        self.wide = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.narrow = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, width))
        self.head = nn.Linear(width, vocabulary)
        self.loss = nn.CrossEntropyLoss()

    def forward(self, ids: Tensor) -> Tensor:
        hidden = self.narrow(self.wide(self.first(ids) + self.second(ids)))
        return self.loss(self.head(hidden[:, 0]), ids[:, 0])


class DecoderBlock(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width), nn.Dropout(0.1))

    def forward(self, x: Tensor) -> Tensor:
        batch, length, width = x.shape
        q, k, v = self.qkv(self.norm1(x)).view(batch, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4).unbind(0)
        mixed = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).reshape(batch, length, width))
        return x + self.mlp(self.norm2(x))


class Decoder(nn.Module):
    """GPT-2 small's sizes, with the output layer tied to the embedding."""

    def __init__(self, layers: int = 12, width: int = 768, heads: int = 12, vocabulary: int = 50257) -> None:
        super().__init__()
        self.words, self.positions = nn.Embedding(vocabulary, width), nn.Embedding(1024, width)
        self.blocks = nn.Sequential(*(DecoderBlock(width, heads) for _ in range(layers)))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, vocabulary, bias=False)
        self.head.weight = self.words.weight

    def forward(self, ids: Tensor, targets: Tensor) -> Tensor:
        x = self.words(ids) + self.positions(torch.arange(ids.size(1), device=ids.device))
        return nn.functional.cross_entropy(self.head(self.norm(self.blocks(x))).flatten(0, 1), targets.flatten())


class UNet(nn.Module):
    def __init__(self, width: int = 32) -> None:
        super().__init__()

        def block(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.GroupNorm(8, outputs), nn.SiLU())

        self.down1, self.down2, self.middle = block(3, width), block(width, 2 * width), block(2 * width, 4 * width)
        self.grow = nn.ConvTranspose2d(4 * width, 2 * width, 2, stride=2)
        self.up2, self.up1 = block(4 * width, width), block(2 * width, width)
        self.head = nn.Conv2d(width, 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        near = self.down1(x)
        far = self.down2(nn.functional.max_pool2d(near, 2))
        x = self.up2(torch.cat([self.grow(self.middle(nn.functional.avg_pool2d(far, 2))), far], 1))
        x = nn.functional.interpolate(x, scale_factor=2.0, mode="bilinear")
        return self.head(self.up1(torch.cat([x, near], 1)))


class Tables(nn.Module):
    """Holds one tensor in a plain attribute, and one as a constant of a traced function."""

    def __init__(self) -> None:
        super().__init__()
        self.layer, self.shift = nn.Linear(2048, 2048), torch.ones(512, 2048)
        scale = torch.ones(3, 512, 2048)
        self.scaled = torch.jit.trace(lambda x: x * scale, torch.zeros(512, 2048))

    def forward(self, x: Tensor) -> Tensor:
        return self.scaled(self.layer(x) + self.shift)


def mlp() -> nn.Module:
    return nn.Sequential(
        nn.Linear(128, 4096), nn.ReLU(), nn.Dropout(0.1), nn.Linear(4096, 4096), nn.GELU(), nn.Linear(4096, 10)
    )


def encoder() -> nn.Module:
    return nn.TransformerEncoder(nn.TransformerEncoderLayer(512, 8, batch_first=True), 6, enable_nested_tensor=False)
