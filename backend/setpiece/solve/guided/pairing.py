"""What two photos say of their cameras: how much they should share, and how much of that is found."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Float64, Int64
from ...pretrained.chunks import grid
from ..features.pairs import Pair
from .adjust import Linked, adjust
from .cameras import DepthCameras
from .consensus import REACH, likeliest_places
from .layers import COARSE, MIDDLE, RADIUS, Layer, read_layers
from .search import Links, Patches, draw_patches, find

ROUGH, CLOSE = 0.25, 0.06  # how far two maps' depths may differ, before and after their cameras are adjusted
SHARE = 0.35  # of the patches that should be found; light, gloss and blur cost the rest
FEWEST = 10  # matches

_ON_OUTLINE = 0.3  # a patch that is not found counts this much, if it has another background from elsewhere
_OUTLINE_WEIGHT = 0.5  # and so much in the adjustment, since a round thing has another outline from elsewhere
_PROBES = grid(9, 9)
_PARTNERS = 6
_LEAST_OVERLAP = 0.04
_PROBE_ERROR = 0.4  # radians; two dozen probes then hold a camera to about as much as the model errs
_NEAR = 3  # layer pixels to search around a place that is nearly right
_KEPT_PHOTOS = 32  # whose layers stay in memory
_SLIP = 1.0  # layer pixels by which a match may differ from the cameras and the depth


@dataclass(frozen=True)
class PairEvidence:
    """Of two photos, looked at from both sides."""

    links: dict[tuple[int, int], Links]
    expected: float  # patches that should have been found
    confirmed: int  # those that were, where they were expected
    pinned: Float64  # (2, 2) the sum of d dᵀ over the directions d in which such matches hold

    @property
    def agrees(self) -> bool:
        return bool(self.confirmed >= SHARE * self.expected and self.pinned.trace() >= FEWEST)


class Matcher:
    def __init__(self, proposed: DepthCameras) -> None:
        self.proposed = proposed
        self.layers = functools.lru_cache(_KEPT_PHOTOS)(functools.partial(read_layers, proposed))
        self.probes = []
        for camera, size in enumerate(proposed.sizes):
            surface = proposed.surface(camera, _PROBES * size)
            known = np.isfinite(surface).all(axis=1)
            self.probes.append((_PROBES[known] * size, surface[known]))

    def overlaps(self, recon: DepthCameras) -> dict[Pair, float]:
        """Each camera's best partners, by the share of one frame that the other sees from a like side."""
        points = [recon.lift(camera, xy, surface[:, 0]) for camera, (xy, surface) in enumerate(self.probes)]
        owner, every = np.repeat(np.arange(len(points)), [len(own) for own in points]), np.concatenate(points)
        sights = every + np.einsum("nij,ni->nj", recon.poses[owner, :, :3], recon.poses[owner, :, 3])
        worth = np.zeros((len(points), len(points)))
        for camera, pose in enumerate(recon.poses):
            xy, levels = recon.project(camera, every)
            seen = np.flatnonzero(((xy > 0) & (xy < recon.sizes[camera])).all(axis=1))
            seen = seen[np.abs(recon.behind(camera, xy[seen], levels[seen])) < ROUGH]
            own, other = sights[seen], every[seen] + pose[:, 3] @ pose[:, :3]
            cosines = (own * other).sum(axis=1) / np.linalg.norm(own, axis=1) / np.linalg.norm(other, axis=1)
            worth[camera] = np.bincount(owner[seen], ((cosines + 0.5) / 1.5).clip(0) ** 2, len(points)) / len(_PROBES)
        worth = (worth + worth.T) / 2 * (1 - np.eye(len(worth)))
        best = [(one, other) for one, row in enumerate(worth) for other in np.argsort(-row)[:_PARTNERS].tolist()]
        return {(min(pair), max(pair)): worth[pair] for pair in sorted(best) if worth[pair] > _LEAST_OVERLAP}

    def probed(self, recon: DepthCameras, source: int, target: int, slack: float) -> Links:
        """Points spread over one photo. They ask that the two maps meet, and weakly that the proposal stay."""
        here, surface = self.probes[source]
        there = self.proposed.project(target, self.proposed.lift(source, here, surface[:, 0]))[0]
        now, levels = recon.project(target, recon.lift(source, here, surface[:, 0]))
        behind = recon.behind(target, now, levels)
        seen = np.flatnonzero(np.isfinite(behind + there[:, 0]))
        planes = recon.surface(target, now[seen])
        planes[:, 0] += (planes[:, 1:] * (there - now)[seen]).sum(axis=1)
        planes[~(np.abs(behind[seen]) < slack)] = np.nan
        roots = np.tile(np.eye(2) / (_PROBE_ERROR * recon.focal(target)), (len(seen), 1, 1))
        return Links(-1 - seen, here[seen], surface[seen], there[seen], planes, roots)

    def with_probes(self, recon: DepthCameras, matched: Linked, slack: float) -> dict[tuple[int, int], Links]:
        return {way: Links.joined([links, self.probed(recon, *way, slack)]) for way, links in matched.items()}

    def adjusted(
        self, recon: DepthCameras, matched: Linked, others: Iterable[Pair], slack: float, steps: int
    ) -> DepthCameras:
        """To fit the matches. The `others` pairs keep roughly to the proposal, so that their cameras come along."""
        ways = [way for pair in others for way in (pair, pair[::-1]) if way not in matched]
        linked = {way: self.probed(recon, *way, 0) for way in ways} | self.with_probes(recon, matched, slack)
        return adjust(recon, linked, steps)[0]

    def follow(self, recon: DepthCameras, pair: Pair, level: int, slack: float = CLOSE) -> PairEvidence:
        """Matches near where the cameras put them."""
        links, expected, confirmed, pinned = {}, 0, 0, np.zeros((2, 2))
        for source, target in (pair, pair[::-1]):
            onto = self.layers(target)[level]
            patches = draw_patches(recon, source, target, self.layers(source), level, onto, slack, -RADIUS - 1)
            found_links, found = self._links(recon, source, target, level, patches, patches.expected)
            links[source, target] = found_links
            axes = found_links.roots / (np.linalg.norm(found_links.roots, axis=2, keepdims=True) + 1e-12)
            slips = np.einsum("nij,nj->ni", axes, found_links.there * onto.zoom - patches.expected[found])
            allowed = _SLIP + 0.01 * np.abs(np.einsum("nij,nj->ni", axes, patches.parallax[found]))
            close = (np.abs(slips) < allowed).all(axis=1)
            chances = np.where(self.layers(source)[level].whole[patches.spots], 1, _ON_OUTLINE)
            chances[found[close]] = 1
            expected, confirmed = expected + chances.sum(), confirmed + close.sum()
            pinned += np.einsum("nki,nkj->ij", axes[close], axes[close])
        return PairEvidence(links, expected, confirmed, pinned)

    def lock(self, recon: DepthCameras, pair: Pair, seed: int) -> PairEvidence | None:
        """Matches of two photos whose cameras are degrees off, if cameras can be found that the photos bear out."""
        for source, target in (pair, pair[::-1]):
            layers, onto = self.layers(source), self.layers(target)[COARSE]
            patches = draw_patches(recon, source, target, layers, COARSE, onto, ROUGH, REACH // 3)
            if len(patches.spots) < FEWEST // 2:
                continue
            places = likeliest_places(patches, onto, layers[COARSE].spots[patches.spots] / recon.sizes[source], seed)
            links = self._links(recon, source, target, COARSE, patches, places)[0]
            if len(links.names) < FEWEST // 2:
                continue
            trial = self.adjusted(recon, {(source, target): links}, (), 0, 4)
            for level, slack in ((COARSE, 2 * CLOSE), (COARSE, CLOSE), (MIDDLE, CLOSE)):
                trial = self.adjusted(trial, self.follow(trial, pair, level, slack).links, (), slack, 2)
            if (evidence := self.follow(trial, pair, MIDDLE)).agrees:
                return evidence
        return None

    def _links(
        self, recon: DepthCameras, source: int, target: int, level: int, patches: Patches, places: Float64
    ) -> tuple[Links, Int64]:
        """And which of the patches they are."""
        layer: Layer = self.layers(source)[level]
        found, there, roots = find(patches, self.layers(target)[level], places, _NEAR)
        spots, surface = patches.spots[found], recon.surface(target, there)
        names, roots = 3 * spots + level, roots * np.where(layer.whole[spots], 1, _OUTLINE_WEIGHT)[:, None, None]
        return Links(names, layer.spots[spots], layer.surface[spots], there, surface, roots), found
