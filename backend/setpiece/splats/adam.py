"""Adam for a table of splats. It moves only those that the last view showed, and holds each near its anchor."""

from __future__ import annotations

from ..core.arrays import Float32
from ..core.kernels import inline, kernel
from ..core.simd import Lanes, any_above, fill_wide, least, most, sqrt, where
from .table import DC, HARMONICS, LOGIT, POSITION, ROTATION, SCALE, get, get_three, put, put_three
from ..core.vectors import cross, dot, plus

# The columns of a splat's record. Its anchor comes first: the position and scales from which it started. STRIDE is the
# unit of its moves, and CEILING bounds its scales. MEANS and SQUARES correct the bias of Adam's two moments. The last
# three are of the views since they were cleared: their number, the summed error, and the largest weight.
NORMAL = ROTATION
GRIP, STRIDE, CEILING, MEANS, SQUARES, VISITS, ERROR, PEAK, RECORD = range(NORMAL + 3, NORMAL + 12)
MOST_GROWTH = 1.8  # the logarithm of how far an axis may outgrow its anchor, or fall short of it: no needles, no fog
MOST_LOGIT = 6.0  # past it a splat is as opaque as 3DGS draws any
_DARKEST = -0.499 / DC  # below black a colour gets no gradient, and would stay there


@inline
def _update(table: Float32, block: int, column: int, where_seen: Lanes, value: Lanes) -> None:
    put(table, block, column, where(where_seen, value, get(table, block, column)))


@inline
def _decay(table: Float32, block: int, column: int, seen: Lanes, beta: float, value: Lanes) -> Lanes:
    """Take `value` into a running mean, and give that."""
    mean = value + (get(table, block, column) - value) * beta
    _update(table, block, column, seen, mean)
    return mean


@inline
def _lay_flat(table: Float32, records: Float32, block: int, tilt: Lanes, lift: Lanes) -> None:
    """Take these shares of the way back to the anchor's plane: in the direction of the third axis, and in height."""
    normal, position = get_three(records, block, NORMAL), get_three(table, block, POSITION)
    height = dot(position, normal) - dot(get_three(records, block, POSITION), normal)
    put_three(table, block, POSITION, plus(position, -lift * height, normal))
    w, (x, y, z) = get(table, block, ROTATION), get_three(table, block, ROTATION + 1)
    k = 2.0 / (w * w + x * x + y * y + z * z + 1e-20)
    turn = cross((k * (x * z + w * y), k * (y * z - w * x), 1.0 - k * (x * x + y * y)), normal)
    put(table, block, ROTATION, w - 0.5 * tilt * dot(turn, (x, y, z)))
    put_three(table, block, ROTATION + 1, plus((x, y, z), 0.5 * tilt, plus(cross(turn, (x, y, z)), w, turn)))


@kernel
def step(
    start: int, stop: int, gradient: Float32, usage: Float32, rates: Float32, holds: Float32, betas: Float32, pixels: float,
    table: Float32, means: Float32, squares: Float32, records: Float32,
) -> None:  # fmt: skip
    """Move these blocks of `table`. `gradient`, `means` and `squares` have its shape, and the picture had `pixels`.

    For each column, `rates` is the step's size, and `holds` the share of the way back to the anchor, or else to zero.
    """
    for block in range(start, stop):
        weight = get(usage, block, 0)
        seen = weight > betas[3]
        if not any_above(seen, 0.0):
            continue
        _update(records, block, VISITS, seen, get(records, block, VISITS) + 1.0)
        _update(records, block, ERROR, seen, get(records, block, ERROR) + get(usage, block, 1))
        _update(records, block, PEAK, seen, most(get(records, block, PEAK), weight * (1 / pixels)))
        unbias = sqrt(_decay(records, block, SQUARES, seen, betas[1], fill_wide(1.0)))
        unbias = unbias / _decay(records, block, MEANS, seen, betas[0], fill_wide(1.0))
        for column in range(table.shape[1]):
            slope, value = get(gradient, block, column) * 1e6, get(table, block, column)
            mean = _decay(means, block, column, seen, betas[0], slope)
            spread = sqrt(_decay(squares, block, column, seen, betas[1], slope * slope + 1e-24))
            move = mean * unbias * rates[column] / (spread + betas[2] * (column >= SCALE))
            anchor = get(records, block, column) if column < ROTATION else fill_wide(0.0)
            value = value + (anchor - value) * holds[column]
            if column < SCALE:
                value = value - move * get(records, block, STRIDE)
            elif column < ROTATION:
                ceiling = least(anchor + MOST_GROWTH, most(anchor + 0.3, get(records, block, CEILING)))
                if column == SCALE + 2:
                    ceiling = least(ceiling, anchor + MOST_GROWTH + (betas[6] - MOST_GROWTH) * get(records, block, GRIP))
                value = least(most(value - move, anchor - MOST_GROWTH), ceiling)
            elif column == LOGIT:
                value = least(value - move, MOST_LOGIT)
            elif HARMONICS <= column < HARMONICS + 3:
                value = most(value - move, _DARKEST)
            else:
                value = value - move
            _update(table, block, column, seen, value)
        grip = seen * get(records, block, GRIP)
        _lay_flat(table, records, block, grip * betas[4], grip * betas[5])
