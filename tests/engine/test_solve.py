"""Photos to cameras, on the sample and on a synthetic room whose true cameras are exact."""

import functools
import itertools
import json
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from test_lenses import centres, colmap

from setpiece.core.store import save
from setpiece.errors import InputError
from setpiece.export.colmap import write_colmap
from setpiece.ingest.cameras.reading import read_cameras
from setpiece.ingest.photos import find_photos
from setpiece.options import Options
from setpiece.pipeline.running import reconstruct
from setpiece.schema import Lens
from setpiece.solve.photos.cameras import adopt, solve

LENS = Lens(480, 360, 400.0, 400.0, 240.0, 180.0)
ROOM = 3.0  # from its middle to each wall, the floor and the ceiling


def quiet(done):
    pass


@functools.cache
def walls(seed):
    """Six textures of fractal noise, one above the other."""
    chance = np.random.default_rng(seed)
    layers = [chance.normal(size=(6 * side, side)).astype(np.float32) for side in (16, 32, 64, 128, 256)]
    return 128 + 22 * sum(cv2.resize(layer, (1024, 6 * 1024), interpolation=cv2.INTER_CUBIC) for layer in layers)


def opencv(lens):
    calibration = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])
    return calibration, np.array([lens.k1, lens.k2, lens.p1, lens.p2])


@functools.cache
def pixel_rays(lens):
    flat = colmap(lens).cam_from_img(centres(lens).reshape(-1, 2)).reshape(lens.height, lens.width, 2)
    return np.dstack([flat, np.ones(flat.shape[:2])]).astype(np.float32)


def look(eye, aim):
    forward = np.subtract(aim, eye) / np.linalg.norm(np.subtract(aim, eye))
    right = np.cross(forward, [0, 0, 1]) / np.linalg.norm(forward[:2])
    rotation = np.array([right, np.cross(forward, right), forward])
    return np.column_stack([rotation, -rotation @ eye])


def centre(pose):
    return -pose[:, :3].T @ pose[:, 3]


def photograph(pose, lens=LENS, seed=0):
    return seen_along(pixel_rays(lens), pose, seed)


def seen_along(rays, pose, seed=0):
    rays, eye = rays @ pose[:, :3].astype(np.float32), centre(pose).astype(np.float32)
    reach = (np.copysign(np.float32(ROOM), rays) - eye) / np.where(rays == 0, np.float32(1e-9), rays)
    axis = np.abs(reach).argmin(axis=2)[..., None]
    hit = (eye + rays * np.take_along_axis(reach, axis, 2)) / (2 * ROOM) + 0.5
    side, u, v = (np.take_along_axis(hit, (axis + turn) % 3, 2)[..., 0] for turn in range(3))
    rows = (v + 2 * axis[..., 0] + side.round()) * 1024
    return cv2.remap(walls(seed), u * 1023, rows.astype(np.float32), cv2.INTER_LINEAR).clip(0, 255).astype(np.uint8)


def corner_poses(count, seed=1):
    chance = np.random.default_rng(seed)
    eyes = np.linspace([1.5, -1.5, -1], [-1.5, 1.5, -1], count) + chance.uniform(-0.5, 0.5, (count, 3))
    return [look(eye, np.add([2.5, 2.5, -2.2], chance.uniform(-0.6, 0.6, 3))) for eye in eyes]


def as_photos(folder, pictures):
    folder.mkdir(exist_ok=True)
    for number, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{number}.jpg", quality=95)
    return find_photos([folder])[0]


def degrees(first, second):
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(first, second)), first @ second))


def worst_error(solved, truth):
    """Over all pairs, of the turn between them and of the direction from one to the other, in degrees."""
    errors = []
    for first, second in itertools.combinations(solved.placed, 2):
        a, b, true_a, true_b = first.world_to_camera, second.world_to_camera, truth[first.photo], truth[second.photo]
        turn = b[:, :3] @ a[:, :3].T @ true_a[:, :3] @ true_b[:, :3].T
        errors.append(np.degrees(np.linalg.norm(cv2.Rodrigues(turn)[0])))
        errors.append(degrees(a @ [*centre(b), 1], true_a @ [*centre(true_b), 1]))
    return max(errors)


def misses(solved, placed):
    pose = placed.world_to_camera
    local = solved.points[placed.seen] @ pose[:, :3].T + pose[:, 3]
    projected = cv2.projectPoints(local, np.zeros(3), np.zeros(3), *opencv(solved.lenses[placed.lens]))[0][:, 0]
    return np.linalg.norm(projected - placed.pixels, axis=1)


@pytest.fixture(scope="module")
def courtyard(sample_photos):
    photos = find_photos([sample_photos])[0][::2]
    cameras = json.loads((sample_photos.parent / "truth.json").read_text())["cameras"]
    progress = []
    solved = solve(photos, progress.append)
    return photos, solved, [np.array(cameras[photo.name]["world_to_camera"])[:3] for photo in photos], progress


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    poses, lens = corner_poses(6), replace(LENS, cx=252.0, cy=171.0, k1=-0.12)
    photos = as_photos(tmp_path_factory.mktemp("room"), [photograph(pose, lens) for pose in poses])
    return photos, solve(photos, quiet), poses


def test_the_sample_gets_its_true_cameras(courtyard):
    photos, solved, truth, _ = courtyard
    assert [placed.photo for placed in solved.placed] == list(range(len(photos)))
    assert worst_error(solved, truth) < 0.1
    (lens,) = solved.lenses
    assert lens.fx == pytest.approx(1024 * 32 / 36, rel=0.003)
    assert (lens.cx, lens.cy, lens.k2, lens.p1) == pytest.approx((512, 341.5, 0, 0))


def test_the_sample_stands_on_its_floor_around_the_origin(courtyard):
    _, solved, truth, _ = courtyard
    poses = [placed.world_to_camera for placed in solved.placed]
    assert degrees(poses[0][:, 2], truth[0][:, 2]) < 0.5
    metres = np.linalg.norm(centre(truth[0]) - centre(truth[-1])) / np.linalg.norm(centre(poses[0]) - centre(poses[-1]))
    for pose, true in zip(poses, truth, strict=True):
        assert centre(pose)[2] * metres == pytest.approx(centre(true)[2], abs=0.05)
        assert 3 < np.linalg.norm(centre(pose)) < 6
        assert degrees(pose[:, 3], np.array([0, 0, 1])) < 15


def test_tie_points_project_onto_their_pixels(courtyard):
    _, solved, _, _ = courtyard
    assert np.bincount(np.concatenate([placed.seen for placed in solved.placed])).min() >= 2
    assert solved.colours.shape == solved.points.shape
    assert solved.colours[:, 0].mean() > solved.colours[:, 2].mean()  # brick and wood
    for placed in solved.placed:
        assert len(np.unique(placed.seen)) == len(placed.seen) > 200
        assert misses(solved, placed).mean() == pytest.approx(placed.error_px, abs=1e-3)
        assert placed.error_px < 0.5


def test_progress_rises_to_one(courtyard):
    progress = courtyard[3]
    assert progress == sorted(progress)
    assert 0 < progress[0] < progress[-1] == 1


def test_an_off_centre_distorted_lens_is_found(room):
    _, solved, poses = room
    (lens,) = solved.lenses
    assert (lens.fx, lens.cx, lens.cy) == pytest.approx((400, 252, 171), abs=1)
    assert lens.k1 == pytest.approx(-0.12, abs=0.005)
    assert worst_error(solved, poses) < 0.3


def test_one_input_gives_the_same_bytes(room, tmp_path):
    photos, solved, _ = room
    for name, result in (("first", solved), ("second", solve(photos, quiet))):
        save(result, tmp_path / name)
    with np.load(tmp_path / "first") as first, np.load(tmp_path / "second") as second:
        assert [first[key].tobytes() for key in first] == [second[key].tobytes() for key in second]


@pytest.mark.parametrize("zooms", [(1, 1, 1.5, 1, 1), (1, 1.04, 0.95, 1.08, 1)])
def test_zooming_without_exif_gives_each_photo_its_focal_length(zooms, tmp_path):
    poses, lenses = corner_poses(5), [replace(LENS, fx=400 * zoom, fy=400 * zoom) for zoom in zooms]
    solved = solve(as_photos(tmp_path, map(photograph, poses, lenses)), quiet)
    assert [solved.lenses[placed.lens].fx / 400 for placed in solved.placed] == pytest.approx(zooms, rel=0.01)


def test_portrait_dark_and_blurred_photos_join_the_rest(tmp_path):
    poses = corner_poses(5)
    pictures = [photograph(pose) for pose in poses]
    pictures[1] = photograph(poses[1], Lens(360, 480, 400.0, 400.0, 180.0, 240.0))
    pictures[2] = pictures[2] // 8
    pictures[3] = cv2.GaussianBlur(pictures[3], None, 2)
    solved = solve(as_photos(tmp_path, pictures), quiet)
    assert len(solved.placed) == 5
    assert worst_error(solved, poses) < 1


def test_a_false_exif_focal_length_is_overruled(room):
    solved = solve([replace(photo, focal_px=800.0) for photo in room[0]], quiet)
    assert [solved.lenses[placed.lens].fx for placed in solved.placed] == pytest.approx([400] * 6, rel=0.01)


def test_a_flat_wall_is_not_turned_inside_out(tmp_path):
    poses = [look([x, 1.2, z], [x / 3, 3, 0]) for x, z in ((-0.6, 0), (-0.2, 0.4), (0.2, -0.3), (0.6, 0.1))]
    solved = solve(as_photos(tmp_path, map(photograph, poses)), quiet)
    assert len(solved.placed) == 4
    assert worst_error(solved, poses) < 1


def test_strays_are_left_out_with_their_reasons(tmp_path):
    poses = corner_poses(4)
    strays = [photograph(poses[0], seed=1), np.full((360, 480), 90, np.uint8)]
    solved = solve(as_photos(tmp_path, [*map(photograph, poses[1:]), *strays]), quiet)
    assert [placed.photo for placed in solved.placed] == [0, 1, 2]
    assert [out.name for out in solved.left_out] == ["3.jpg", "4.jpg"]
    assert "shares nothing" in solved.left_out[0].reason
    assert "too plain" in solved.left_out[1].reason


@pytest.mark.parametrize(
    ("pictures", "message"),
    [
        (lambda: [photograph(corner_poses(1)[0])], "one photo"),
        (lambda: [photograph(corner_poses(1)[0], seed=seed) for seed in (0, 1)], "share nothing"),
        (lambda: [np.full((64, 64), grey, np.uint8) for grey in (0, 255)], "share nothing"),
        (lambda: [photograph(look([0, 0, 0], [x, 3, -1]), replace(LENS, k1=-0.05)) for x in (1, 2, 3)], "one spot"),
    ],
)
def test_photos_that_give_no_cameras_get_a_message(pictures, message, tmp_path):
    with pytest.raises(InputError, match=message):
        solve(as_photos(tmp_path, pictures()), quiet)


def without_points(solved):
    placed = tuple(replace(one, seen=one.seen[:0], pixels=one.pixels[:0]) for one in solved.placed)
    return replace(solved, placed=placed, points=solved.points[:0], colours=solved.colours[:0])


def test_adopting_keeps_a_model_with_its_points(room, tmp_path):
    photos, solved, _ = room
    write_colmap(photos, solved, tmp_path)
    adopted = adopt(photos, tmp_path, quiet)
    assert adopted.lenses == solved.lenses
    assert np.array_equal(adopted.points, solved.points)
    for new, old in zip(adopted.placed, solved.placed, strict=True):
        assert np.allclose(new.world_to_camera, old.world_to_camera)
        assert np.array_equal(new.seen, old.seen)
        assert new.error_px == pytest.approx(old.error_px, abs=1e-3)


def test_adopting_two_bare_cameras_triangulates_in_their_frame(room, tmp_path):
    photos, solved, poses = room
    bare = without_points(solved)
    placed = tuple(replace(bare.placed[index], world_to_camera=poses[index]) for index in (2, 4))
    write_colmap(photos, replace(bare, placed=placed), tmp_path)
    adopted = adopt(photos[2:5:2], tmp_path, quiet)
    assert len(adopted.placed) == 2
    assert np.allclose(adopted.placed[1].world_to_camera, poses[4])
    assert len(adopted.points) > 100
    assert np.median(np.abs(np.abs(adopted.points).max(axis=1) - ROOM)) < 0.03


@pytest.mark.parametrize("ending", ["\n\n", "\n", "", "\r\n"])
@pytest.mark.parametrize("between", ["\n\n", "\n"])
def test_a_text_model_loses_no_photo_with_its_empty_lines(room, between, ending, tmp_path):
    (tmp_path / "cameras.txt").write_text("1 PINHOLE 480 360 400 400 240 180\n")
    (tmp_path / "points3D.txt").touch()
    lines = [f"{number + 1} 1 0 0 0 {number} 0 0 1 {number}.jpg" for number in range(3)]
    (tmp_path / "images.txt").write_bytes(f"# images\n{between.join(lines)}{ending}".encode())
    assert [one.world_to_camera[0, 3] for one in read_cameras(room[0], tmp_path).placed] == [0, 1, 2]


def test_photos_are_added_to_a_result_without_moving_it(tmp_path):
    poses, other = corner_poses(7), Lens(400, 300, 450.0, 450.0, 200.0, 150.0)
    as_photos(old := tmp_path / "old", map(photograph, poses[:3]))
    new = [*map(photograph, poses[3:5]), *(photograph(pose, other) for pose in poses[5:]), photograph(poses[0], seed=1)]
    as_photos(tmp_path / "new", new)  # under the same file names
    before = reconstruct([old], tmp_path / "result", Options(only=("cameras",), model="bundled"))
    solved = adopt(find_photos([old, tmp_path / "new"])[0], tmp_path / "result", quiet)
    assert [out.name for out in solved.left_out] == ["new/4.jpg"]
    for placed, camera in zip(solved.placed[4:], before.cameras, strict=True):
        assert np.array_equal(placed.world_to_camera, camera.world_to_camera)
        assert solved.lenses[placed.lens] == before.lenses[camera.lens]
    assert solved.placed[0].lens == solved.placed[4].lens
    assert solved.lenses[solved.placed[2].lens].fx == pytest.approx(450, rel=0.01)
    assert worst_error(solved, [*poses[3:], None, *poses[:3]]) < 0.5


def test_adopting_scales_lenses_to_resized_photos_in_another_folder(room, tmp_path):
    photos, solved, _ = room
    write_colmap([replace(photo, name=f"images/{photo.name}") for photo in photos], solved, tmp_path)
    halves = as_photos(tmp_path / "half", [np.asarray(Image.open(photo.path).reduce(2)) for photo in photos])
    adopted = adopt(halves, tmp_path, quiet)
    assert adopted.lenses[0].cx == pytest.approx(solved.lenses[0].cx / 2)
    assert misses(adopted, adopted.placed[0]).mean() < 0.2


def test_unusable_given_cameras_get_a_message(room, tmp_path):
    photos, solved, _ = room
    with pytest.raises(InputError, match="not a COLMAP model"):
        adopt(photos, tmp_path, quiet)
    write_colmap(photos, solved, tmp_path)
    with pytest.raises(InputError, match="cameras for 0 of the photos"):
        adopt([replace(photo, width=360, height=480) for photo in photos], tmp_path, quiet)
    (tmp_path / "cameras.bin").unlink()
    with pytest.raises(InputError, match="damaged or incomplete"):
        adopt(photos, tmp_path, quiet)


def test_the_solver_never_imports_torch():
    code = "import sys, setpiece.pipeline.solver; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_locked_focal_length_stays_as_typed_and_distortion_is_solved(room):
    solved = solve([replace(photo, focal_px=401.3, focal_locked=True) for photo in room[0]], quiet)
    (lens,) = solved.lenses
    assert lens.fx == lens.fy == 401.3
    assert lens.k1 == pytest.approx(-0.12, abs=0.01)
    assert max(misses(solved, placed).mean() for placed in solved.placed) < 0.2


def test_ignored_pixels_give_no_observations(tmp_path):
    poses, mask = corner_poses(4), np.full((360, 480), 255, np.uint8)
    mask[100:300, 150:330] = 0
    Image.fromarray(mask).save(tmp_path / "mask.png")
    photos = as_photos(tmp_path / "photos", map(photograph, poses))
    solved = solve([replace(photo, mask=tmp_path / "mask.png") for photo in photos], quiet)
    assert worst_error(solved, poses) < 0.5
    for placed in solved.placed:
        assert np.linalg.norm((np.abs(placed.pixels - [240, 200]) - [90, 100]).clip(0), axis=1).min() > 3
