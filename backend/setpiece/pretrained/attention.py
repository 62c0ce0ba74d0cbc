"""Attention and linear layers for one thread. Together they are nine tenths of a transformer's time."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..core.arrays import Float32
from ..core.kernels import f32, inline, kernel
from ..core.simd import WIDTH, exp2, fill, load, most, store

# Four rows of three vectors, with their operands, fill the sixteen registers of AVX2.
_ROWS, _TILE = 4, 3 * WIDTH
_KEYS = 64  # at a time: their scores stay in the first cache
_TILES = 8  # of queries for each pass over the keys: they stay in the second
_FAINTEST = -30.0  # as a power of two, of the strongest key's weight: the end of exp2's range
_KERNEL_FITS = torch.backends.cpu.get_cpu_capability() == "AVX2"  # wider vectors are PyTorch's to use


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        """On AMD processors, numpy's matrix product is a quarter faster than PyTorch's."""
        if not _on_cpu(x):
            return super().forward(x)
        return torch.from_numpy(x.numpy() @ self.weight.numpy().T).add_(self.bias)


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """(n, heads * size) from queries (heads, n, size), and keys and values (heads, m, size). 4 divides the size."""
    if _KERNEL_FITS and _on_cpu(queries):
        return attend_in_tiles(queries, keys, values)
    mixed = nn.functional.scaled_dot_product_attention(queries[None], keys[None], values[None])
    return mixed[0].transpose(0, 1).flatten(1)


def attend_in_tiles(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Each query has a lane of its own, so the running softmax needs no sums across lanes."""
    heads, count, size = queries.shape
    padded = nn.functional.pad(queries * (math.log2(math.e) / math.sqrt(size)), (0, 0, 0, -count % _TILE))
    tiles = padded.view(heads, -1, _TILE, size).transpose(2, 3).contiguous()
    mixed = torch.zeros_like(tiles)
    for head in zip(tiles, keys, values, mixed, strict=True):
        flat_queries, flat_keys, flat_values, flat_mixed = (part.numpy().ravel() for part in head)
        _attend(flat_queries, flat_keys, flat_values, flat_mixed, size)
    return mixed.permute(1, 3, 0, 2).reshape(-1, heads * size)[:count]


def _on_cpu(x: Tensor) -> bool:
    return x.is_cpu and x.dtype == torch.float32


@kernel
def _attend(queries: Float32, keys: Float32, values: Float32, mixed: Float32, size: int) -> None:
    """All flat: queries and mixed are (tiles, size, _TILE), keys and values (m, size). Scores are powers of two."""
    tiles, count = len(queries) // (size * _TILE), len(keys) // size
    peaks, sums = np.full(tiles * _TILE, -1e30, np.float32), np.zeros(tiles * _TILE, np.float32)
    scores = np.zeros(_KEYS * _TILE, np.float32)
    kept, nothing = np.zeros(_TILE, np.float32), np.zeros(_TILE, np.float32)
    for group in range(0, tiles, _TILES):
        for first in range(0, count, _KEYS):
            taken = min(_KEYS, count - first)
            for tile in range(group, min(group + _TILES, tiles)):
                at = tile * size * _TILE
                for key in range(0, taken, _ROWS):
                    rows = _starts((first + key) * size, size, taken - key)
                    _blend(scores, key * _TILE, nothing, _product(keys, rows, 1, queries, at, size))
                _soften(scores, taken, peaks, sums, tile * _TILE, kept)
                for part in range(0, size, _ROWS):
                    rows = _starts(first * size + part, 1, _ROWS)
                    _blend(mixed, at + part * _TILE, kept, _product(values, rows, size, scores, 0, taken))
    for row in range(tiles * size):
        for lane in range(0, _TILE, WIDTH):
            at = row * _TILE + lane
            store(mixed, at, load(mixed, at) / load(sums, row // size * _TILE + lane))


@inline
def _soften(scores: Float32, count: int, peaks: Float32, sums: Float32, at: int, kept: Float32) -> None:
    """Scores become weights under the highest score so far. `kept` gets the factor for what was summed before."""
    for lane in range(0, _TILE, WIDTH):
        peak = earlier = load(peaks, at + lane)
        for key in range(count):
            peak = most(peak, load(scores, key * _TILE + lane))
        total = fill(f32(0))
        for key in range(count):
            weight = exp2(most(load(scores, key * _TILE + lane) - peak, _FAINTEST))
            store(scores, key * _TILE + lane, weight)
            total = total + weight
        # exp2(0) is not quite 1, and that would add up over the blocks.
        factor = exp2(most(earlier - peak, _FAINTEST)) / exp2(fill(f32(0)))
        store(kept, lane, factor)
        store(peaks, at + lane, peak)
        store(sums, at + lane, load(sums, at + lane) * factor + total)


@inline
def _starts(first: int, step: int, left: int) -> tuple[int, int, int, int]:
    """Where four rows begin. If fewer are left, the last is repeated."""
    return first, first + min(1, left - 1) * step, first + min(2, left - 1) * step, first + min(3, left - 1) * step


@inline
def _product(left: Float32, rows: tuple[int, int, int, int], step: int, right: Float32, at: int, count: int) -> Any:
    """Four rows of `left`, each of `count` numbers `step` apart, times (count, _TILE) of `right`."""
    a = b = c = d = (fill(f32(0)), fill(f32(0)), fill(f32(0)))
    for i in range(count):
        start = at + i * _TILE
        row = load(right, start), load(right, start + WIDTH), load(right, start + 2 * WIDTH)
        a = _add(a, left[np.uintp(rows[0] + i * step)], row)
        b = _add(b, left[np.uintp(rows[1] + i * step)], row)
        c = _add(c, left[np.uintp(rows[2] + i * step)], row)
        d = _add(d, left[np.uintp(rows[3] + i * step)], row)
    return a, b, c, d


@inline
def _add(total: Any, factor: float, row: Any) -> Any:
    return total[0] + row[0] * factor, total[1] + row[1] * factor, total[2] + row[2] * factor


@inline
def _blend(table: Float32, at: int, kept: Float32, rows: Any) -> None:
    """Four rows of `table` are multiplied by `kept`, and `rows` are added. A loop over a tuple would spill it."""
    _blend_row(table, at, kept, rows[0])
    _blend_row(table, at + _TILE, kept, rows[1])
    _blend_row(table, at + 2 * _TILE, kept, rows[2])
    _blend_row(table, at + 3 * _TILE, kept, rows[3])


@inline
def _blend_row(table: Float32, at: int, kept: Float32, row: Any) -> None:
    store(table, at, load(table, at) * load(kept, 0) + row[0])
    store(table, at + WIDTH, load(table, at + WIDTH) * load(kept, WIDTH) + row[1])
    store(table, at + 2 * WIDTH, load(table, at + 2 * WIDTH) * load(kept, 2 * WIDTH) + row[2])
