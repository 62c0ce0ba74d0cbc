import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from setpiece.core.camera import at_every_pixel, to_pixels, to_rays
from setpiece.shot.adjust import Freedom, adjust
from setpiece.shot.rig import Rig, Sightings, unit
from setpiece.shot.tracker import Tracker
from setpiece.solve.optics import to_lens


def project(rig, seen):
    """The plain reference."""
    points = rig.anchors + rig.directions / rig.nearness[:, None]
    local = np.einsum("nij,nj->ni", rig.rotations[seen.camera], points[seen.point] - rig.centres[seen.camera])
    lenses = [to_lens(terms, 640, 480, 1) for terms in rig.lenses]
    return np.array(
        [to_pixels(lenses[camera], ray[:2] / ray[2]) for camera, ray in zip(seen.camera, local, strict=True)]
    )


def random_rig(rng, cameras=5, points=40):
    rig = Rig.empty(np.tile([6.2, -0.1, 320, 240, 0.02, 0.001, -0.002, 0], (cameras, 1)), points)
    rig.rotations, rig.centres = (
        Rotation.from_rotvec(rng.normal(0, 0.1, (cameras, 3))).as_matrix(),
        rng.normal(0, 0.4, (cameras, 3)),
    )
    rig.anchors, rig.nearness = rng.normal(0, 0.1, (points, 3)), rng.uniform(0.05, 0.4, points)
    rig.directions = unit(rng.normal([0, 0, 1], [0.25, 0.25, 0], (points, 3)))
    camera, point = np.indices((cameras, points), np.int32).reshape(2, -1)
    seen = Sightings(camera, point, np.zeros((len(point), 2)), np.full(len(point), 100.0))
    return rig, seen._replace(xy=project(rig, seen))


@pytest.mark.parametrize("unknown", range(17))
def test_the_derivatives_match_differences(unknown):
    rig, seen = random_rig(np.random.default_rng(unknown))
    moved, step = rig.copy(), 1e-7 * np.eye(17)[unknown]
    moved.rotations = Rotation.from_rotvec(step[:3]).as_matrix() @ rig.rotations
    moved.centres, moved.lenses, moved.nearness = (
        rig.centres + step[3:6],
        rig.lenses + step[6:14],
        rig.nearness + step[16],
    )
    moved.directions = rig.directions + step[14:16] @ rig.tangents()
    rows = rig.linearised(seen)
    np.testing.assert_allclose(rows[..., -1], 0, atol=1e-8)
    np.testing.assert_allclose(rows[..., unknown], (project(moved, seen) - seen.xy) / 1e-7, atol=2e-3, rtol=1e-4)


def test_adjusting_finds_a_shared_lens_and_leaves_held_cameras_alone():
    truth, seen = random_rig(rng := np.random.default_rng(0))
    rig, columns = truth.copy(), np.full((5, 14), -1)
    columns[2:, :6], columns[:, 6] = np.arange(18).reshape(3, 6), 99
    rig.centres[2:] += rng.normal(0, 0.02, (3, 3))
    rig.lenses[:, 0] += 0.05
    rig.start_points(seen, 0.2)
    rig = adjust(rig, seen, Freedom(columns, rig.lenses, np.ones(8), 0.2), 30, 1000)
    np.testing.assert_array_equal(rig.centres[:2], truth.centres[:2])
    np.testing.assert_allclose(rig.centres, truth.centres, atol=1e-3)
    np.testing.assert_allclose(rig.lenses, truth.lenses, atol=1e-3)


def test_tracks_do_not_drift_while_the_picture_turns_grows_and_darkens():
    rng, tracker, born = np.random.default_rng(0), Tracker(), {}
    paint = cv2.resize(rng.uniform(0, 255, (90, 120)).astype(np.float32), (480, 360), interpolation=cv2.INTER_CUBIC)
    for frame in range(25):
        warp = cv2.getRotationMatrix2D((200, 150), 0.5 * frame, 1 + 0.008 * frame) - [[0, 0, 1.3 * frame], [0, 0, 0]]
        grey = cv2.warpAffine(paint, warp, (320, 240), flags=cv2.INTER_CUBIC) * (1 - frame / 80)
        sightings = tracker.step((grey + rng.normal(0, 2, grey.shape)).clip(0, 255).astype(np.uint8), None)
        places = (sightings["xy"] - 0.5 - warp[:, 2]) @ np.linalg.inv(warp[:, :2]).T
        born = born or dict(zip(sightings["track"], places, strict=True))
    drifts = [
        np.linalg.norm(place - born[track])
        for track, place in zip(sightings["track"], places, strict=True)
        if track in born
    ]
    assert len(drifts) > 100
    assert np.percentile(drifts, 95) < 0.15


def test_a_map_from_a_few_points_equals_the_function():
    lens = to_lens(np.array([5.0, -0.15, 90, 70, 0.02, 0.001, 0.002, 0]), 192, 128, 1)
    centres = np.dstack(np.meshgrid(np.arange(192), np.arange(128))) + 0.5
    rays = at_every_pixel(lambda xy: to_rays(lens, xy), 192, 128)
    np.testing.assert_allclose(to_pixels(lens, rays), centres, atol=1e-3)
