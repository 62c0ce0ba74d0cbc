"""The transformer block. Tokens are rows of one (count, width) tensor, photo after photo."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..attention import Linear, attend
from ..workers import share


class Piece(NamedTuple):
    """A thread's share of the tokens."""

    rows: slice
    sees: slice  # the tokens that they attend to


class Mlp(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.fc1, self.fc2 = Linear(inputs, hidden), Linear(hidden, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc2(nn.functional.gelu(self.fc1(x)))


class Block(nn.Module):
    def __init__(self, width: int, heads: int, epsilon: float, rotary: bool = False) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width, epsilon), nn.LayerNorm(width, epsilon)
        self.attn = nn.ModuleDict({"qkv": Linear(width, 3 * width), "proj": Linear(width, width)})
        if rotary:
            self.attn.update({name: nn.LayerNorm(width // heads) for name in ("q_norm", "k_norm")})
        self.mlp = Mlp(width, 4 * width, width)
        self.ls1, self.ls2 = (nn.ParameterDict({"gamma": torch.empty(width)}) for _ in range(2))

    def forward(self, tokens: Tensor, pieces: Sequence[Piece], angles: Tensor | None = None) -> None:
        """Updates the tokens in place. A rotary block takes their `angles`: (count, 2, head size / 4)."""
        queries, keys, values = tokens.new_empty(3, self.heads, len(tokens), tokens.shape[1] // self.heads)

        def project(piece: Piece) -> None:
            rows = piece.rows
            query, key, value = self.attn["qkv"](self.norm1(tokens[rows])).unflatten(1, (3, self.heads, -1)).unbind(1)
            if angles is not None:
                query = _turn(self.attn["q_norm"](query), angles[rows])
                key = _turn(self.attn["k_norm"](key), angles[rows])
            for table, part in ((queries, query), (keys, key), (values, value)):
                table[:, rows] = part.transpose(0, 1)

        def update(piece: Piece) -> None:
            x = tokens[piece.rows]
            mixed = attend(queries[:, piece.rows], keys[:, piece.sees], values[:, piece.sees])
            x.addcmul_(self.attn["proj"](mixed), self.ls1["gamma"])
            x.addcmul_(self.mlp(self.norm2(x)), self.ls2["gamma"])

        share(project, pieces, tokens.device)
        share(update, pieces, tokens.device)


def _turn(x: Tensor, angles: Tensor) -> Tensor:
    """Of (count, heads, size), the first half turns with the row and the second with the column."""
    a, b = x.unflatten(2, (2, 2, -1)).unbind(3)
    cos, sin = angles.cos()[:, None], angles.sin()[:, None]
    return torch.stack([a * cos - b * sin, b * cos + a * sin], 3).flatten(2)
