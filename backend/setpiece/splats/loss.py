"""How far a render is from a photo: L1 and SSIM."""

from __future__ import annotations

from torch import Tensor
from torch.nn import functional

WINDOW = 8
SSIM_SHARE = 0.2


def photo_loss(image: Tensor, photo: Tensor, left: int, top: int) -> Tensor:
    """For (3, h, w) pictures. SSIM is taken on a grid of windows from (left, top).

    Over random grids that equals SSIM with a sliding box, at a fraction of the cost.
    """
    rows, columns = (image.shape[1] - top) // WINDOW, (image.shape[2] - left) // WINDOW

    def windows(picture: Tensor) -> Tensor:
        grid = picture[:, top : top + rows * WINDOW, left : left + columns * WINDOW]
        return grid.reshape(3, rows, WINDOW, columns, WINDOW)

    def mean(values: Tensor) -> Tensor:
        return values.sum(2).sum(3) / WINDOW**2

    ours, theirs = windows(image), windows(photo)
    a, b = mean(ours), mean(theirs)
    spread, shared = mean(ours * ours) + mean(theirs * theirs) - a * a - b * b, mean(ours * theirs) - a * b
    ssim = (2 * a * b + 1e-4) * (2 * shared + 9e-4) / ((a * a + b * b + 1e-4) * (spread + 9e-4))
    return (1 - SSIM_SHARE) * functional.l1_loss(image, photo) + SSIM_SHARE * (1 - ssim.mean())
