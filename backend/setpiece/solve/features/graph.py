"""The photos' features, and the matches between them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ...camera.intrinsics import sphere
from ...core.arrays import Float64
from ...core.threads import each
from ...core.values import Photo
from ...events import Advance
from ..bundle.observations import Tracks
from .detect import Features, WorkingImage, detect, read_picture, with_slants, without
from .matching import EPIPOLAR_ERROR, MIN_MATCHES, Matches, match, principal_axes
from .pairs import Pair, pairs_of, rank_partners, sample_descriptors
from .still import share_of_frame, still_places
from .tracks import join
from .wide import Shared, epipolar_errors, pinhole, wide_lens

_PARTNERS = 6  # for each photo at first; align.py later finds its points in the others
_ALL_PAIRS_UP_TO = 12  # photos
_WIDER_PARTNERS = 24  # for a photo that did not connect
_SLANTED_PARTNERS = 5
_WITNESSES = 8  # pairs, at most, that tell whether a lens is wide
_READING_SHARE = 0.65  # of the time to build a graph


class Graph:
    def __init__(self, photos: Sequence[Photo], advance: Advance) -> None:
        def read(photo: Photo) -> tuple[WorkingImage, Features]:
            picture = read_picture(photo, len(photos))
            return picture, detect(picture)

        self.pictures: list[WorkingImage] = []
        self.features: list[Features] = []
        for picture, features in each(read, photos):
            self.pictures.append(picture)
            self.features.append(features)
            advance(_READING_SHARE * len(self.features) / len(photos))
        self.still = max(map(self._ignore_still, {picture.size for picture in self.pictures}))
        sample = sample_descriptors(self.features)
        self.partners = rank_partners(self.features, sample, np.array([photo.is_frame for photo in photos]))
        self.on_one_spot, self._axes = np.array([photo.on_one_spot for photo in photos]), principal_axes(sample)
        self.matches: dict[Pair, Matches] = {}
        self._tried: set[Pair] = set()
        self._slanted: set[int] = set()
        self._tried_slanted: set[Pair] = set()
        pairs = pairs_of(range(len(photos)), self.partners[:, : None if self.is_small else _PARTNERS])
        self.wide: dict[int, Float64] = {}  # the intrinsics of fisheye and 360° photos
        self._match(pairs, lambda done: advance(_READING_SHARE + (1 - _READING_SHARE) * done))
        self._find_wide(photos)

    @property
    def is_small(self) -> bool:
        return len(self.features) <= _ALL_PAIRS_UP_TO

    def tracks(self) -> Tracks:
        return join(self.features, self.matches)

    def shared(self, photo: int, other: int) -> tuple[Float64, Float64]:
        """Where each of two matched photos sees what they share."""
        sites = self.matches[photo, other].sites if photo < other else self.matches[other, photo].sites[:, ::-1]
        return self.features[photo].xy[sites[:, 0]], self.features[other].xy[sites[:, 1]]

    def neighbours(self, photo: int) -> list[int]:
        """The photos that match it, those with most matches first."""
        pairs = [pair for pair in pairs_of([photo], self.partners) if pair in self.matches]
        return [sum(pair) - photo for pair in sorted(pairs, key=lambda pair: (-len(self.matches[pair].sites), pair))]

    def widen(self, photos: Iterable[int]) -> bool:
        """Matches some photos with more of the others. Says whether that added anything."""
        return self._match(pairs_of(photos, self.partners[:, :_WIDER_PARTNERS]) - self._tried)

    def slant(self, photos: Iterable[int]) -> bool:
        """Matches some photos again with their likeliest partners, now with slanted features too."""
        pairs = set()
        for photo in photos:
            likeliest = dict.fromkeys([*self.neighbours(photo)[:3], *self.partners[photo].tolist()])
            pairs |= {(min(photo, other), max(photo, other)) for other in list(likeliest)[:_SLANTED_PARTNERS]}
        pairs -= self._tried_slanted
        for photo in sorted({photo for pair in pairs for photo in pair} - self._slanted):
            self.features[photo] = with_slants(self.pictures[photo], self.features[photo])
            self._slanted.add(photo)
        self._tried_slanted |= pairs
        return self._match(pairs)

    def slant_around(self, photos: Iterable[int]) -> bool:
        """Slants their best neighbours, so that more of what they share with those has a known depth."""
        return self.slant({other for photo in photos for other in self.neighbours(photo)[:2]})

    def _ignore_still(self, size: tuple[float, float]) -> float:
        """In the photos of one size. Returns the share of the frame that stands still, if they are most of all."""
        photos = [photo for photo, picture in enumerate(self.pictures) if picture.size == size]
        places = still_places([self.features[photo] for photo in photos])
        for photo in photos if len(places) else ():
            self.pictures[photo], self.features[photo] = without(self.pictures[photo], self.features[photo], places)
        return share_of_frame(places, size) if 2 * len(photos) > len(self.pictures) else 0.0

    def _find_wide(self, photos: Sequence[Photo]) -> None:
        """For each group of photos that may share a lens. A shot's frames keep to pinholes."""
        groups: dict[tuple[str, bool], list[int]] = {}
        for index, photo in enumerate(photos):
            groups.setdefault((photo.lens_hint, photo.is_sphere), []).extend([index] * (not photo.is_frame))
        for (_, tagged), group in groups.items():
            own = set(group).issuperset
            pairs = sorted(filter(own, self.matches), key=lambda pair: -len(self.matches[pair].fits))[: len(group)]
            if tagged or pairs:
                some = [self._shared(pair, self.matches[pair]) for pair in pairs[:: 1 + len(pairs) // _WITNESSES]]
                size = self.pictures[group[0]].size
                lens = sphere(*size) if tagged else wide_lens(size, some)
                self.wide |= {} if lens is None else dict.fromkeys(group, lens)
        self.matches = {pair: self._verified(pair, found) for pair, found in self.matches.items()}

    def _shared(self, pair: Pair, found: Matches) -> Shared:
        first, second = (self.features[photo].xy[sites] for photo, sites in zip(pair, found.candidates.T, strict=True))
        return first, second, found.fits

    def _verified(self, pair: Pair, found: Matches) -> Matches:
        """Again, with rays, if either photo has a wide lens."""
        if not self.wide.keys() & pair:
            return found
        first, second = (self.wide.get(photo, pinhole(self.pictures[photo].size)) for photo in pair)
        fits = epipolar_errors(first, second, self._shared(pair, found)) < EPIPOLAR_ERROR
        return replace(found, fits=fits) if fits.sum() >= MIN_MATCHES else found

    def _match(self, pairs: set[Pair], advance: Advance = lambda done: None) -> bool:
        ordered, gained = sorted(pairs), False
        self._tried |= pairs
        for index, found in enumerate(
            each(lambda p: match(self.features[p[0]], self.features[p[1]], self._axes), ordered)
        ):
            pair = ordered[index]
            found = found and self._verified(pair, found)
            if found and (pair not in self.matches or len(found.sites) > len(self.matches[pair].sites)):
                self.matches[pair], gained = found, True
            advance((index + 1) / len(ordered))
        return gained
