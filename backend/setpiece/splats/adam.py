"""Adam for a table of splats. It moves only those that the last view showed, and holds each near its anchor."""

from __future__ import annotations

from ..core.arrays import Float32
from ..core.kernels import f32, inline, kernel
from ..core.simd import Lanes, any_above, fill_wide, least, most, sqrt, where
from ..core.vectors import cross, dot, plus
from .table import DC, HARMONICS, LOGIT, POSITION, ROTATION, SCALE, get, get_three, put, put_three

# The columns of a splat's record. First comes its anchor: the position, scales and normal from which it started.
NORMAL = ROTATION
GRIP = NORMAL + 3  # from 0 to 1: how sure the anchor is
STRIDE, CEILING = GRIP + 1, GRIP + 2  # the unit of its moves, and the logarithm of its largest scale
MEANS, SQUARES = GRIP + 3, GRIP + 4  # running means of one, which take the bias out of Adam's two moments
VISITS, ERROR, PEAK = GRIP + 5, GRIP + 6, GRIP + 7  # of the views so far: number, summed error and largest weight
RECORD = PEAK + 1

BETAS = 0.65, 0.9  # short memories, since a short fine-tuning's gradients shrink fast
SEEN = 0.01  # the weight in pixels from which a splat counts as shown
# Logarithms of how far a scale may stray from its anchor's: no needles, no fog. A sure splat hardly thickens, and one
# that starts over its ceiling hardly widens.
MOST_GROWTH, LEAST_GROWTH = 1.8, 0.25
# Shares of the way back to the anchor's plane, in a sure splat's step at the full pace. A floor's splats would
# otherwise stand up to face the photos, and leave gaps to be seen from above.
LEVELLING, SETTLING = 0.3, 0.02
MOST_LOGIT = 6.0  # past it a splat is as opaque as 3DGS draws any
_DARKEST = -0.499 / DC  # below black a colour gets no gradient, and would stay there
_TINY = 1e-36  # keeps a square that never had a gradient a normal float


@inline
def _update(table: Float32, block: int, column: int, seen: Lanes, value: Lanes) -> None:
    put(table, block, column, where(seen, value, get(table, block, column)))


@inline
def _running_mean(table: Float32, block: int, column: int, seen: Lanes, beta: float, value: Lanes) -> Lanes:
    mean = value + (get(table, block, column) - value) * beta
    _update(table, block, column, seen, mean)
    return mean


@inline
def _moved(records: Float32, block: int, column: int, value: Lanes, move: Lanes, hold: float) -> Lanes:
    """A column's new value, within its bounds."""
    anchor = get(records, block, column) if column < ROTATION else fill_wide(0.0)
    value = value + (anchor - value) * hold
    if column < SCALE:
        return value - move * get(records, block, STRIDE)
    if column < ROTATION:
        room = MOST_GROWTH - (MOST_GROWTH - LEAST_GROWTH) * f32(column == SCALE + 2) * get(records, block, GRIP)
        ceiling = least(anchor + room, most(anchor + LEAST_GROWTH, get(records, block, CEILING)))
        return least(most(value - move, anchor - MOST_GROWTH), ceiling)
    if column == LOGIT:
        return least(value - move, MOST_LOGIT)
    return most(value - move, _DARKEST) if HARMONICS <= column < HARMONICS + 3 else value - move


@inline
def _lay_flat(table: Float32, records: Float32, block: int, grip: Lanes) -> None:
    """Turn each splat's third axis towards its anchor's normal, and move it towards that plane."""
    normal, position = get_three(records, block, NORMAL), get_three(table, block, POSITION)
    height = dot(plus(position, fill_wide(-1.0), get_three(records, block, POSITION)), normal)
    put_three(table, block, POSITION, plus(position, -SETTLING * grip * height, normal))
    w, (x, y, z) = get(table, block, ROTATION), get_three(table, block, ROTATION + 1)
    k, half = 2.0 / (w * w + x * x + y * y + z * z + _TINY), grip * (LEVELLING / 2)
    turn = cross((k * (x * z + w * y), k * (y * z - w * x), 1.0 - k * (x * x + y * y)), normal)
    put(table, block, ROTATION, w - half * dot(turn, (x, y, z)))
    put_three(table, block, ROTATION + 1, plus((x, y, z), half, plus(cross(turn, (x, y, z)), w, turn)))


@kernel
def step(
    start: int, stop: int, gradient: Float32, usage: Float32, rates: Float32, holds: Float32, pace: float, pixels: int,
    table: Float32, means: Float32, squares: Float32, records: Float32,
) -> None:  # fmt: skip
    """Move these blocks of `table`, whose shape `gradient`, `means` and `squares` have. The photo had `pixels`.

    For each column at a `pace` of 1, `rates` is the step's size, and `holds` the share of the way back to the anchor,
    or else to zero.
    """
    for block in range(start, stop):
        weight = get(usage, block, 0)
        seen = weight > SEEN
        if not any_above(seen, 0.0):
            continue
        _update(records, block, VISITS, seen, get(records, block, VISITS) + 1.0)
        _update(records, block, ERROR, seen, get(records, block, ERROR) + get(usage, block, 1))
        _update(records, block, PEAK, seen, most(get(records, block, PEAK), weight * (1 / pixels)))
        scale = pace * sqrt(_running_mean(records, block, SQUARES, seen, BETAS[1], fill_wide(1.0)))
        scale = scale / _running_mean(records, block, MEANS, seen, BETAS[0], fill_wide(1.0))
        for column in range(table.shape[1]):
            slope = get(gradient, block, column)
            mean = _running_mean(means, block, column, seen, BETAS[0], slope)
            square = _running_mean(squares, block, column, seen, BETAS[1], slope * slope + _TINY)
            move = mean * scale * rates[column] / sqrt(square)
            value = _moved(records, block, column, get(table, block, column), move, pace * holds[column])
            _update(table, block, column, seen, value)
        _lay_flat(table, records, block, seen * pace * get(records, block, GRIP))
