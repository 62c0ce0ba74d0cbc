"""A shot's part in the pipeline: its solve, and what the later stages take from that."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..core import store
from ..core.camera import View, plate_camera
from ..core.values import Photo, Solve
from ..events import Advance, within
from ..export.plates import cameras_of, write_plate, write_plates
from ..ingest.masks import read_mask_file
from ..located import Located
from ..options import Options
from ..schema import Camera
from ..solver_process import run_apart
from .footage import Footage, Still, digest_of
from .plates import shot_of, write_shot
from .reading import find_masks
from .tracked import TRACKED_FILE, Request, Tracked, moving_mask

_LEAST_TRAVEL = 0.02  # of the usual distance of what the cameras see: about a degree of parallax
_NO_DEPTH = "The camera {}, so the shot tells nothing of depth. For a mesh and splats, add photos of the set."


@dataclass(frozen=True)
class ShotJob:
    footage: Footage
    photos: Sequence[Photo]
    options: Options

    @property
    def footage_pixels(self) -> int:
        return self.footage.count * self.footage.width * self.footage.height

    @property
    def _request(self) -> Request:
        options, footage = self.options, self.footage
        masks = find_masks(options.masks, [photo.mask for photo in self.photos]) if options.masks else ()
        return Request(
            footage, tuple(self.photos), masks, options.focal_px(footage.width, footage.height), options.cameras
        )

    @property
    def depends_on(self) -> object:
        request = self._request
        return self.footage.digest, digest_of(*request.masks), request.focal_px

    def solve(self, work: Path, advance: Advance, tell: Callable[[str], None]) -> None:
        run_apart("shot.job:solve_shot", self._request, work, advance)
        for notice in store.load(Tracked, work / TRACKED_FILE).notices:
            tell(notice)

    def located(self, solved: Path) -> Located:
        tracked, options = store.load(Tracked, solved / TRACKED_FILE), self.options
        solve, count = tracked.solve, len(tracked.keys)
        of_photos = replace(solve, placed=tuple(replace(p, photo=p.photo - count) for p in solve.placed[count:]))
        cameras, shot = cameras_of(self.photos, of_photos), shot_of(self.footage, tracked, options.fps, options.sensor)
        keys = {
            frame.number: Camera(
                frame.name,
                frame.lens,
                frame.world_to_camera,
                frame.error_px,
                f"keys/frame {frame.number}.jpg",
                plate_camera(solve.lenses[frame.lens]),
            )
            for frame in (tracked.frames[index] for index in tracked.keys)
        }

        def write(work: Path, advance: Advance) -> None:
            def write_key(still: Still) -> None:
                if key := keys.get(still.number):
                    mask, lens = moving_mask(solved, still.number), solve.lenses[key.lens]
                    ignored = read_mask_file(mask, lens.width, lens.height) if mask.exists() else None
                    write_plate(still.viewable(), ignored, lens, key, work)

            share = len(cameras) / (len(cameras) + self.footage.count / 4)
            write_plates(self.photos, of_photos, cameras, work, within(advance, 0, share))
            write_shot(self.footage, shot, solve.lenses, write_key, work, within(advance, share, 1))

        views = (*keys.values(), *cameras)
        how = "hardly leaves its spot" if tracked.parallax else "only turns"
        return Located(solve, views, cameras, shot, None if _has_depth(solve, views) else _NO_DEPTH.format(how), write)


def _has_depth(solve: Solve, views: Sequence[Camera]) -> bool:
    if len(views) < 2 or not len(solve.points):
        return False
    centres = np.array([View.of(view.pinhole, np.array(view.world_to_camera)).centre for view in views])
    distance = np.median(np.linalg.norm(solve.points - centres.mean(axis=0), axis=1))
    return bool(np.linalg.norm(np.ptp(centres, axis=0)) > _LEAST_TRAVEL * distance)
