"""Splats as the kernels read them: in blocks of sixteen, with each column of a block in one set of lanes.

A table is (blocks, columns, WIDE) float32. Its spare lanes are zero, and a splat with no rotation is never drawn.
"""

from __future__ import annotations

import numpy as np
from scipy.special import expit, logit

from ..core.arrays import Float32, Floats, Int64, unit
from ..core.kernels import inline, kernel
from ..core.simd import WIDE, Lanes, aligned, load_wide, store
from ..core.values import Splats

# The columns of a splat. Scales are logarithms, the quaternion has any length, and each harmonic has three channels.
# They are NumPy's integers, because numba would compile a helper anew for each of Python's.
POSITION, SCALE, ROTATION, LOGIT, HARMONICS = np.array([0, 3, 6, 10, 11], np.int64)
DC = 0.28209479177387814  # the constant spherical harmonic


def in_blocks(rows: Floats) -> Float32:
    """A table from (n, columns)."""
    whole, rest = divmod(len(rows), WIDE)
    table = aligned(whole + (rest > 0), rows.shape[1], WIDE)
    table[:whole] = rows[: whole * WIDE].reshape(whole, WIDE, rows.shape[1]).transpose(0, 2, 1)
    table[whole:] = 0
    table[whole:, :, :rest] = rows[whole * WIDE :].T
    return table


def in_rows(table: Float32, count: int) -> Float32:
    return table.transpose(0, 2, 1).reshape(-1, table.shape[1])[:count]


def rows_of(splats: Splats, degree: int | None = None) -> Float32:
    """(n, columns), with the harmonics cut or padded to a degree."""
    harmonics = splats.harmonics
    if degree is not None:
        count = (degree + 1) ** 2
        harmonics = np.pad(harmonics[:, :count], [(0, 0), (0, max(0, count - harmonics.shape[1])), (0, 0)])
    shapes = splats.positions, np.log(splats.scales), splats.rotations, logit(splats.opacities.clip(1e-6, 1 - 1e-6))
    return np.column_stack([*shapes, harmonics.reshape(-1, 3 * harmonics.shape[1])]).astype(np.float32, copy=False)


def splats_of(rows: Float32) -> Splats:
    positions, scales, rotations, logits, harmonics = np.split(rows, [SCALE, ROTATION, LOGIT, HARMONICS], axis=1)
    harmonics = harmonics.reshape(len(rows), harmonics.shape[1] // 3, 3)
    return Splats(positions, np.exp(scales), unit(rotations), expit(logits[:, 0]), harmonics)


@inline
def get(table: Float32, block: int, column: int) -> Lanes:
    return load_wide(table, (block * table.shape[1] + column) * WIDE)


@inline
def put(table: Float32, block: int, column: int, lanes: Lanes) -> None:
    store(table, (block * table.shape[1] + column) * WIDE, lanes)


@inline
def get_three(table: Float32, block: int, column: int) -> tuple[Lanes, Lanes, Lanes]:
    return get(table, block, column), get(table, block, column + 1), get(table, block, column + 2)


@inline
def put_three(table: Float32, block: int, column: int, three: tuple[Lanes, Lanes, Lanes]) -> None:
    for k in range(3):
        put(table, block, column + k, three[k])


@kernel
def _take(table: Float32, rows: Int64, taken: Float32) -> None:
    for place, row in enumerate(rows):
        for column in range(table.shape[1]):
            taken[place // WIDE, column, place % WIDE] = table[row // WIDE, column, row % WIDE]


def take(table: Float32, rows: Int64) -> Float32:
    """A table of these splats."""
    taken = aligned(-(-len(rows) // WIDE), *table.shape[1:])
    taken[-1:] = 0
    _take(table, rows, taken)
    return taken
