"""Printed markers, from the sheet to cameras in metres."""

import functools
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from setpiece.batch.listing import read_list
from setpiece.camera.view import View, centres_of
from setpiece.cli.main import main
from setpiece.cli.warm import corner_photo, corner_views
from setpiece.core.values import Photo
from setpiece.errors import InputError
from setpiece.export import marker_sheet
from setpiece.options import Options
from setpiece.pipeline.running import reconstruct
from setpiece.solve.markers.detection import Markers, find_markers
from setpiece.solve.markers.mapping import placed_by_markers
from setpiece.solve.markers.measuring import SQUARE, measure, side_of

DOTS = 3  # in a millimetre of the printed page


@functools.cache
def printed(number=0):
    text = re.findall(r"stream\n(.*?)\nendstream", marker_sheet._document().decode(), re.DOTALL)[number]
    assert float(text.split()[0]) == pytest.approx(72 / 25.4)
    page = np.full((279 * DOTS, 210 * DOTS), 230, np.uint8)
    for x, y, width, height in DOTS * np.array(re.findall(r"(\d+) (\d+) (\d+) (\d+) re", text), int):
        page[y : y + height, x : x + width] = 20
    return page[::-1].copy()


def with_page(view, background, metre=1.0):
    """The page lies on Z = 0 with a corner at the origin. A metre of it has that length in the world."""
    step, (fx, fy, cx, cy) = metre / 1000 / DOTS, view.lens
    to_world = [[step, 0, step / 2], [0, -step, (279 * DOTS - 0.5) * step], [0, 0, 0], [0, 0, 1]]
    warp = np.array([[3 * fx, 0, 3 * cx - 0.5], [0, 3 * fy, 3 * cy - 0.5], [0, 0, 1]]) @ view.world_to_camera @ to_world
    large = cv2.resize(background, None, fx=3, fy=3)
    cv2.warpPerspective(np.dstack([printed()] * 3), warp, large.shape[1::-1], large, borderMode=cv2.BORDER_TRANSPARENT)
    return cv2.resize(large, background.shape[1::-1], interpolation=cv2.INTER_AREA)


def around(count, distance=0.5, pitch=-50):
    views = []
    for index in range(count):
        turn = Rotation.from_euler("xz", [pitch - 90 + index % 3 * 5, 360 * index / count], degrees=True).as_matrix().T
        pose = np.column_stack([turn, [0, 0, distance] - turn @ [0.105, 0.14, 0]])
        views.append(View(640, 480, np.array([700.0, 700, 320, 240]), pose))
    return views


def gaps(poses):
    centres = centres_of(np.array(poses))
    return np.linalg.norm(centres[:, None] - centres, axis=2)


def test_the_sheet_has_twelve_markers_at_their_true_size(tmp_path, capsys):
    seen = find_markers((index, printed(index % 2), None, (210, 279)) for index in range(4))
    assert sorted(seen.marker) == sorted([*range(12)] * 2) and seen.corners.min() > 20
    assert np.abs(seen.corners - seen.corners.mean(1, keepdims=True) - 60 * SQUARE[:, :2] * [1, -1]).max() < 0.03
    path = tmp_path / "sheet.pdf"
    assert main(["markers", str(path)]) == 0 and "0.06" in capsys.readouterr().out
    starts = re.findall(rb"(\d{10}) 00000 n", data := path.read_bytes())
    assert len(starts) == 6 and all(data[int(at) :].startswith(b"%d 0 obj" % n) for n, at in enumerate(starts, 1))
    path.write_text("mine")
    assert [main(["markers", str(tmp_path / name)]) for name in ("sheet.pdf", "a.svg", "no/a.pdf")] == [2, 2, 2]
    assert path.read_text() == "mine"


def test_masked_markers_and_twins_are_passed_over():
    masked = np.arange(10)[:, None] < np.full(10, 3)
    assert set(find_markers((index, printed(), masked, (210, 279)) for index in range(2)).marker) == {2, 3, 4, 5}
    with pytest.raises(InputError, match="no two may be alike"):
        find_markers((index, np.hstack([printed()] * 2), None, (420, 279)) for index in range(2))


def sighted(views, seed, lean=0.0):
    """Eight markers with a side of 0.03, of which each view shows four, with 0.2 px of noise."""
    random, rows = np.random.default_rng(seed), []
    turns = Rotation.from_rotvec(random.uniform(-1, 1, (8, 3)) * [lean, lean, 3]).as_matrix()
    corners = 0.03 * SQUARE @ turns + random.uniform(0, [0.2, 0.28, 0.1 * lean], (8, 1, 3))
    for photo, view in enumerate(views):
        for marker in (photo + np.arange(4)) % 8:
            rows.append((photo, marker, view.project(corners[marker])[0] + random.normal(0, 0.2, (4, 2))))
    photos = [Photo(None, str(index), 640, 480, "", "", None) for index in range(len(views))]
    return photos, Markers(*map(np.array, zip(*rows, strict=True)))


@pytest.mark.parametrize("seed", range(4))
def test_markers_alone_give_cameras_and_their_focal_length(seed):
    photos, seen = sighted(views := around(8, 0.35), seed, lean=seed % 2 * 0.4)
    found, true = placed_by_markers(photos, seen, None), gaps([view.world_to_camera for view in views])
    assert np.abs(0.03 * gaps([one.world_to_camera for one in found.placed]) - true).max() < 0.015 * true.max()
    assert found.lenses[0].fx == pytest.approx(700, rel=0.015)
    assert side_of(measure(found, seen)) == pytest.approx(1, abs=0.01)
    added = placed_by_markers(photos, seen, replace(found, placed=found.placed[:5]))
    assert added.lenses == found.lenses and len(added.placed) == 8
    assert added.placed[0] is found.placed[0]
    assert np.allclose(added.placed[7].world_to_camera[:, :3], found.placed[7].world_to_camera[:, :3], atol=0.02)


def test_markers_from_straight_above_leave_the_focal_length_open():
    views = [replace(view, world_to_camera=np.diag([1.0, -1, -1, 0])[:3]) for view in around(6)]
    for index, view in enumerate(views):
        view.world_to_camera[:, 3] = -0.03 * index, 0.14, 0.5
    assert placed_by_markers(*sighted(views, 0), None).placed == ()


def test_a_page_on_a_bare_table_gives_level_cameras_in_metres(tmp_path):
    for number, view in enumerate(views := around(4)):
        Image.fromarray(with_page(view, np.full((480, 640, 3), 230, np.uint8))).save(tmp_path / f"{number}.png")
    scene = reconstruct(sorted(tmp_path.iterdir()), tmp_path / "result", Options(only=("cameras",), marker_size=0.06))
    found, true = (np.array([one.world_to_camera for one in some]) for some in (scene.cameras, views))
    assert scene.scale == "markers" and np.abs(gaps(found) - gaps(true)).max() < 0.004
    assert np.abs(centres_of(found) - centres_of(true))[:, 2].max() < 0.004
    assert all(camera.error_px < 1 for camera in scene.cameras)


@pytest.mark.parametrize("kind", ["photos", "shot"])
def test_a_page_in_a_room_gives_metres(kind, tmp_path):
    views = corner_views(4, 720, 540, arc=21 if kind == "shot" else 42)
    for number, view in enumerate(views):
        Image.fromarray(with_page(view, corner_photo(view)[0], metre=5)).save(tmp_path / f"a.{number}.jpg", quality=95)
    inputs = [tmp_path / "a.#.jpg"] if kind == "shot" else sorted(tmp_path.iterdir())
    scene = reconstruct(inputs, tmp_path / "result", Options(only=("cameras",), marker_size=0.3))
    found = gaps([one.world_to_camera for one in (scene.shot.frames if scene.shot else scene.cameras)])
    assert scene.scale == "markers" and found == pytest.approx(gaps([v.world_to_camera for v in views]), rel=0.02)


@pytest.mark.parametrize("name", ["a.#.png", "a.0.png"])
def test_the_option_without_markers_ends_the_job(name, tmp_path):
    for number, view in enumerate(corner_views(2)):
        Image.fromarray(corner_photo(view)[0]).save(tmp_path / f"a.{number}.png")
    with pytest.raises(InputError, match=r"no marker was found.*alike\.$"):
        reconstruct([tmp_path / name], tmp_path / "result", Options(only=("cameras",), marker_size=0.06))


def test_the_option_is_checked_and_can_stand_in_a_list(tmp_path):
    with pytest.raises(InputError, match="--marker-size takes a number"):
        Options(marker_size=60)
    (path := tmp_path / "shots.toml").write_text('[[shot]]\ninputs = "photos"\nmarker_size = 0.06\n')
    assert "--marker-size=0.06" in read_list(path, {})[0].options.arguments()
