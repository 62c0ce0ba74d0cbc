"""DINOv2, in which every second of the last eight blocks attends across the photos."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from ..workers import share
from .blocks import Block, Piece

PATCH = 14
Grid = tuple[int, int]  # a photo's rows and columns of patches

_BLOCKS, _PLAIN_BLOCKS = 12, 4
_CHOOSING_BLOCK = 3  # the reference photo is chosen from the tokens that enter it
_HEAD_SIZE = 64
_LEARNT_GRID, _GRID_OFFSET = 37, 0.1  # the offset is DINOv2's, and the weights were trained with it
_ROTARY_BASE = 100.0
_PIECES, _MOST_PER_PHOTO = 8, 4  # so that few photos still fill the cores, and no matrix gets too thin to be fast


class Backbone(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.cls_token = nn.Parameter(torch.empty(1, 1, width))
        self.camera_token = nn.Parameter(torch.empty(1, 2, width))  # the reference photo's, and every other's
        self.pos_embed = nn.Parameter(torch.empty(1, 1 + _LEARNT_GRID**2, width))
        self.patch_embed = nn.ModuleDict({"proj": nn.Conv2d(3, width, PATCH, PATCH)})
        self.blocks = nn.ModuleList(Block(width, width // _HEAD_SIZE, 1e-6, i >= _PLAIN_BLOCKS) for i in range(_BLOCKS))
        self.norm = nn.LayerNorm(width)

    def forward(
        self, images: Sequence[Tensor], cameras: Tensor | None, reference: int | None
    ) -> Iterator[list[tuple[Tensor, Tensor]]]:
        """Four times, for each photo: its tokens before and after a block across photos. The first is its camera's.

        Images are (3, h, w) and normalised. The tokens are overwritten when the next four are asked for.
        """
        grids, tokens = [grid_of(image) for image in images], self.embed(images)
        ends = list(itertools.accumulate(1 + rows * columns for rows, columns in grids))
        firsts = [0, *ends[:-1]]
        photos = list(map(slice, firsts, ends))
        within = [Piece(rows, photo) for photo in photos for rows in _split(photo, len(photos))]
        across = [Piece(piece.rows, slice(None)) for piece in within]
        places = torch.cat([_places(grid) for grid in grids]).to(tokens)
        pace = _ROTARY_BASE ** -(torch.arange(_HEAD_SIZE // 4).to(tokens) / (_HEAD_SIZE // 4))

        for index in range(_PLAIN_BLOCKS):
            if index == _CHOOSING_BLOCK and reference is None:
                reference = _most_typical(tokens[firsts])
            self.blocks[index](tokens, within)
        if cameras is None:
            cameras = self.camera_token[0, [int(photo != reference) for photo in range(len(images))]]
        tokens[firsts] = cameras
        for index in range(_PLAIN_BLOCKS, _BLOCKS, 2):
            self.blocks[index](tokens, within, places[..., None] * pace)
            before = tokens.clone()
            self.blocks[index + 1](tokens, across, places.clamp(max=1)[..., None] * pace)  # patches share one place
            yield [(before[photo], tokens[photo]) for photo in photos]

    def embed(self, images: Sequence[Tensor]) -> Tensor:
        """For each image, a class token and then a token for each patch."""
        positions = functools.cache(self._positions)

        def tokens(image: Tensor) -> Tensor:
            patches = self.patch_embed["proj"](image).flatten(1).T
            return torch.cat([self.cls_token[0], patches]) + positions(grid_of(image))

        return torch.cat(share(tokens, images, self.cls_token.device))

    def _positions(self, grid: Grid) -> Tensor:
        if grid == (_LEARNT_GRID, _LEARNT_GRID):
            return self.pos_embed[0]
        learnt = self.pos_embed[:, 1:].unflatten(1, (_LEARNT_GRID, _LEARNT_GRID)).permute(0, 3, 1, 2)
        scale = [(side + _GRID_OFFSET) / _LEARNT_GRID for side in grid]
        resized = nn.functional.interpolate(learnt, scale_factor=scale, mode="bicubic")
        return torch.cat([self.pos_embed[0, :1], resized[0].flatten(1).T])


def grid_of(image: Tensor) -> Grid:
    return image.shape[1] // PATCH, image.shape[2] // PATCH


def _split(photo: slice, photos: int) -> Iterator[slice]:
    count, parts = photo.stop - photo.start, min(-(-_PIECES // photos), _MOST_PER_PHOTO)
    step = -(-count // parts)
    return (slice(start, min(start + step, photo.stop)) for start in range(photo.start, photo.stop, step))


def _places(grid: Grid) -> Tensor:
    """(tokens, 2): each patch's row and column counted from 1, after zeros for the camera's token."""
    return nn.functional.pad(torch.cartesian_prod(*(torch.arange(1, side + 1) for side in grid)), (0, 0, 1, 0))


def _most_typical(classes: Tensor) -> int:
    """The photo whose class token lies most midway in likeness to the others, in length and in variance."""
    if len(classes) < 3:
        return 0
    lengths = classes.norm(dim=1)
    units = classes / lengths[:, None]
    likeness = ((units @ units.T).sum(1) - 1) / (len(units) - 1)
    measures = torch.stack([likeness, lengths, units.var(1)])
    least, greatest = measures.aminmax(dim=1, keepdim=True)
    return int(((measures - least) / (greatest - least + 1e-8) - 0.5).abs().sum(0).argmin())
