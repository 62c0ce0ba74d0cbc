"""PlayCanvas's compressed PLY: four 32-bit words a splat, between bounds that each chunk of splats shares."""

from __future__ import annotations

import numpy as np

from .arrays import Floats, Integers, Records
from .decoding import bit_fields, constant_harmonic, from_smallest_three, shares
from .ply_tables import column_names, columns, higher_harmonics
from .splats import Splats

CHUNK_SIZE = 256
HARMONICS_RANGE = 8  # a byte spans -4 to 4


def decompressed(chunks: Records, vertices: Records, rest: Records | None) -> Splats:
    count = len(vertices)
    if len(chunks) != -(-count // CHUNK_SIZE) or (rest is not None and len(rest) != count):
        raise ValueError("its chunks, vertices and harmonics do not add up")

    def fields(name: str, *widths: int) -> Integers:
        if name not in column_names(vertices) or vertices[name].dtype.name != "uint32":
            raise ValueError(f"it has chunks, but no 32-bit {name}")
        return bit_fields(vertices[name].astype(np.uint32), *widths)

    def within_bounds(parts: Floats, *names: str) -> Floats:
        bounds = (columns(chunks, [f"{end}_{name}" for name in names]) for end in ("min", "max"))
        low, high = (np.repeat(bound, CHUNK_SIZE, axis=0)[:count] for bound in bounds)
        return low + (high - low) * parts

    def vectors(name: str, *names: str) -> Floats:
        return within_bounds(shares(fields(name, 11, 10, 11), (2047, 1023, 2047)), *names)

    rgba, turns = shares(fields("packed_color", 8, 8, 8, 8), 255), fields("packed_rotation", 2, 10, 10, 10)
    bounded = "min_r" in column_names(chunks)  # in the first files, colours run from 0 to 1
    harmonics = constant_harmonic(within_bounds(rgba[:, :3], *"rgb") if bounded else rgba[:, :3])
    if rest is not None:
        higher = ((columns(rest, higher_harmonics(rest)) + 0.5) / 256 - 0.5) * HARMONICS_RANGE
        harmonics = np.concatenate([harmonics, higher.reshape(count, -1, 3)], axis=1)
    scales = np.exp(vectors("packed_scale", "scale_x", "scale_y", "scale_z"))
    rotations = from_smallest_three(shares(turns[:, 1:], 1023) * 2 - 1, turns[:, 0])
    return Splats(vectors("packed_position", *"xyz"), scales, rotations, rgba[:, 3], harmonics)
