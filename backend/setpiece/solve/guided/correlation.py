"""The kernels of guided matching."""

from __future__ import annotations

import numpy as np

from ...core.arrays import Float32, Int64
from ...core.kernels import f32, kernel

NOISE = 0.5  # 8-bit levels of contrast that every patch is taken to have, so that a blank one matches nothing


@kernel
def correlate(pixels: Float32, contrast: Float32, templates: Float32, centres: Int64, reach: int) -> Float32:
    """(n, 2 reach + 1, 2 reach + 1) each template's correlation with the picture around its centre; 0 off the picture.

    `templates` (n, side, side, 3) have a mean of zero in each colour and a variance of one over all three.
    `centres` (n, 2) are columns and rows of `pixels` (h, w, 3), and `contrast` (h, w) is as a `Layer` has it.
    """
    side, span, (height, width) = templates.shape[1], 2 * reach + 1, contrast.shape
    radius, stride = side // 2, span + side - 1
    scores = np.zeros((len(centres), span, span), np.float32)
    window, sums = np.zeros(stride * stride + side, np.float32), np.empty(span * stride, np.float32)
    for patch in range(len(centres)):
        left, top = centres[patch, 0] - reach, centres[patch, 1] - reach
        sums[:] = 0
        for colour in range(3):
            for y in range(stride):
                row = min(max(top - radius + y, 0), height - 1)
                for x in range(stride):
                    window[y * stride + x] = pixels[row, min(max(left - radius + x, 0), width - 1), colour]
            for y in range(side):
                for x in range(side):  # the window's rows are laid end to end, which makes one long loop of all shifts
                    weight, start = templates[patch, y, x, colour], np.uint64(y * stride + x)
                    for shift in range(np.uint64(len(sums))):
                        sums[shift] += weight * window[start + shift]
        for y in range(max(0, radius - top), min(span, height - radius - top)):
            for x in range(max(0, radius - left), min(span, width - radius - left)):
                scores[patch, y, x] = sums[y * stride + x] / (f32(side * side) * (contrast[top + y, left + x] + NOISE))
    return scores


@kernel
def tally(votes: Float32, offsets: Int64, reach: int) -> Float32:
    """(trials, 2 reach + 1, 2 reach + 1): for each trial and each common shift, the sum of the patches' votes.

    `votes` (n, span, span) are centred on no shift, and `offsets` (trials, n, 2) move each patch before the shift.
    """
    span, side = votes.shape[1], 2 * reach + 1
    sums = np.zeros((len(offsets), side, side), np.float32)
    for patch in range(len(votes)):
        for trial in range(len(offsets)):
            left, top = span // 2 - reach + offsets[trial, patch, 0], span // 2 - reach + offsets[trial, patch, 1]
            first, last = max(0, -left), min(side, span - left)
            for y in range(max(0, -top), min(side, span - top)):
                for x in range(max(0, last - first)):
                    sums[trial, y, np.uint64(first + x)] += votes[patch, top + y, np.uint64(left + first + x)]
    return sums
