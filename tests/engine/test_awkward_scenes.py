"""Sets of photos that invite a confident, wrong scene: each gives the true cameras or a message."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from test_solve import LENS, as_photos, centre, corner_poses, look, photograph, pixel_rays, quiet, walls, worst_error

from setpiece.errors import InputError
from setpiece.schema import Lens
from setpiece.solve.photos.cameras import solve

TURNS = [look([2.6 * np.cos(turn), 2.6 * np.sin(turn), 1.3], [0, 0, 0]) for turn in np.radians(range(10, 100, 15))]


def on_turntable(pose, background, half=0.6):
    """A mottled cube in front of a picture."""
    rays, eye = pixel_rays(LENS) @ pose[:, :3], centre(pose)
    near, far = np.sort([(side - eye) / rays for side in (-half, half)], axis=0)
    axis, hit = near.argmax(2)[..., None], (eye + rays * near.max(2)[..., None]) / (4 * half) + 0.5
    u, v = (np.take_along_axis(hit, (axis + turn) % 3, 2)[..., 0] for turn in (1, 2))
    cube = cv2.remap(walls(2), np.float32(u * 1023), np.float32((v + axis[..., 0]) * 1024), cv2.INTER_LINEAR)
    return np.where(near.max(2) < far.min(2), cube.clip(0, 255), background).astype(np.uint8)


def focals(solved):
    return [solved.lenses[placed.lens].fx for placed in solved.placed]


def test_a_turntable_before_a_plain_backdrop_is_an_orbit(tmp_path):
    solved = solve(as_photos(tmp_path, [on_turntable(pose, 230) for pose in TURNS]), quiet)
    assert len(solved.placed) == len(TURNS)
    assert worst_error(solved, TURNS) < 0.5


@pytest.mark.parametrize("half", [0.3, 0.8])
def test_a_turntable_in_a_still_room_asks_for_masks(half, tmp_path):
    room = photograph(corner_poses(1)[0])
    with pytest.raises(InputError, match="turntable, mask the background"):
        solve(as_photos(tmp_path, [on_turntable(pose, room, half) for pose in TURNS]), quiet)


def test_a_watermark_gives_no_tie_points(tmp_path):
    pictures = [photograph(pose) for pose in corner_poses(5)]
    for picture in pictures:
        picture[300:, 280:] = walls(3)[:240:4, :800:4].clip(0, 255)
    solved = solve(as_photos(tmp_path, pictures), quiet)
    assert worst_error(solved, corner_poses(5)) < 0.5
    assert not any((placed.pixels > [290, 310]).all(1).any() for placed in solved.placed)


@pytest.mark.parametrize("sway", [0, 0.01])
def test_a_panorama_is_refused(sway, tmp_path):
    rng, lens = np.random.default_rng(0), replace(LENS, k1=-0.1)
    poses = [look(rng.normal(0, sway, 3), [3 * np.sin(turn), 3 * np.cos(turn), -0.5]) for turn in np.arange(7) * 0.35]
    with pytest.raises(InputError, match="one spot"):
        solve(as_photos(tmp_path, [photograph(pose, lens) for pose in poses]), quiet)


def test_a_wall_seen_squarely_stays_flat_and_needs_its_focal_length(tmp_path):
    poses = [look([x, 1.2, z], [x, 3, z]) for x in (-0.5, 0, 0.5) for z in (-0.2, 0.2)]
    photos = as_photos(tmp_path, map(photograph, poses))
    with pytest.raises(InputError, match="flat from straight ahead"):
        solve(photos, quiet)
    solved = solve([replace(photo, focal_px=400.0) for photo in photos], quiet)
    assert len(solved.placed) == 6
    assert worst_error(solved, poses) < 1
    spread = np.linalg.svd(solved.points - solved.points.mean(0), compute_uv=False)
    assert spread[2] < 0.01 * spread[0]


def test_of_two_places_the_larger_is_kept_and_the_other_is_named(tmp_path):
    poses = corner_poses(5)
    solved = solve(as_photos(tmp_path, [*(photograph(p, seed=1) for p in poses[:3]), *map(photograph, poses)]), quiet)
    assert [placed.photo for placed in solved.placed] == [3, 4, 5, 6, 7]
    assert worst_error(solved, [None] * 3 + poses) < 0.5
    assert ["another place" in out.reason for out in solved.left_out] == [True] * 3


def test_several_cameras_each_get_their_lens(tmp_path):
    lenses = [LENS, Lens(400, 300, 600.0, 600.0, 200.0, 150.0), Lens(512, 288, 300.0, 300.0, 256.0, 144.0, -0.1)] * 2
    solved = solve(as_photos(tmp_path, map(photograph, corner_poses(6), lenses)), quiet)
    assert len(solved.lenses) == 3
    assert focals(solved) == pytest.approx([lens.fx for lens in lenses], rel=0.01)
    assert worst_error(solved, corner_poses(6)) < 0.5


@pytest.mark.parametrize("cropped", [range(6), [1, 4]])
def test_off_centre_crops_get_their_principal_points(cropped, tmp_path, seed=0):
    crops, poses = (
        [Lens(380, 280, 400.0, 400.0, 70.0, 220.0), Lens(380, 280, 400.0, 400.0, 300.0, 60.0)],
        corner_poses(6, seed + 1),
    )
    lenses = [crops[cropped == [1, 4] and number == 4] if number in cropped else LENS for number in range(6)]
    solved = solve(as_photos(tmp_path, map(photograph, poses, lenses, [seed] * 6)), quiet)
    found = [(lens.fx, lens.cx, lens.cy) for lens in (solved.lenses[placed.lens] for placed in solved.placed)]
    np.testing.assert_allclose(found, [(lens.fx, lens.cx, lens.cy) for lens in lenses], atol=4)
    assert worst_error(solved, poses) < 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 20))
@pytest.mark.parametrize("cropped", [range(6), [1, 4]])
def test_crops_are_found_in_other_rooms_and_from_other_places(cropped, tmp_path, seed):
    test_off_centre_crops_get_their_principal_points(cropped, tmp_path, seed)


@pytest.mark.parametrize("claimed", [110.0, 2400.0])
def test_a_focal_length_that_is_false_several_times_over_is_overruled(claimed, tmp_path):
    photos = as_photos(tmp_path, map(photograph, corner_poses(5)))
    solved = solve([replace(photo, focal_px=claimed) for photo in photos], quiet)
    assert focals(solved) == pytest.approx([400] * 5, rel=0.01)


@pytest.mark.parametrize(("focal", "wrong"), [(400.0, False), (404.0, False), (280.0, True)])
def test_a_locked_focal_length_that_turns_the_cameras_is_named(focal, wrong, tmp_path):
    photos = as_photos(tmp_path, map(photograph, corner_poses(5)))
    solved = solve([replace(photo, focal_px=focal, focal_locked=True) for photo in photos], quiet)
    assert focals(solved) == [focal] * 5 and [placed.checked for placed in solved.placed] == [not wrong] * 5
    assert ["show about 14" in doubt for doubt in solved.doubts] == [True] * wrong


def test_two_photos_that_face_one_way_are_checked_only_with_their_focal_length(tmp_path):
    photos = as_photos(tmp_path, [photograph(look([x, -x, -1], [x + 2, 2 - x, -2.2])) for x in (-0.3, 0.3)])
    assert not solve([replace(photo, focal_px=400.0) for photo in photos], quiet).doubts
    solved = solve(photos, quiet)
    assert "Add a third photo" in solved.doubts[0] and not any(placed.checked for placed in solved.placed)
