"""SR-PLR's backbones. Each maps item vectors, (rows, positions, width), to states that see no later position."""

import torch
from torch import Tensor, nn
from torch.nn import functional

BLOCKS = 2


class SasRec(nn.Module):
    """Self-attention (Kang and McAuley, 2018)."""

    def __init__(self, width: int, window: int, dropout: float) -> None:
        super().__init__()
        self.positions = nn.Parameter(0.02 * torch.randn(window, width))
        blocks = (_Block(width, dropout) for _ in range(BLOCKS))
        self.layers = nn.Sequential(nn.LayerNorm(width), nn.Dropout(dropout), *blocks)

    def forward(self, vectors: Tensor) -> Tensor:
        return self.layers(vectors + self.positions[: vectors.shape[1]])


class _Block(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.heads = 1 if width % 2 else 2
        self.project = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))
        self.first_norm = nn.LayerNorm(width)
        self.second_norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, states: Tensor) -> Tensor:
        query, key, value = self.project(states).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        states = self.first_norm(states + self.dropout(self.merge(attended.transpose(1, 2).flatten(2))))
        return self.second_norm(states + self.dropout(self.feed_forward(states)))


class Gru4Rec(nn.Module):
    """A recurrent network (Hidasi et al., 2016)."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(width, width)
        self.gru = nn.GRU(width, width, bias=False, batch_first=True)

    def forward(self, vectors: Tensor) -> Tensor:
        return self.output(self.gru(self.dropout(vectors))[0])
