"""Up from sensors and from the ground, and metres from GPS."""

import re
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from scipy.spatial.transform import Rotation

from setpiece.camera.view import centres_of
from setpiece.cli.main import main
from setpiece.cli.warm import corner_photo, corner_views
from setpiece.core.values import Photo, Placed, Solve
from setpiece.ingest.photos import inspect, read_position
from setpiece.pretrained.similarity import Similarity
from setpiece.result.reading import read_scene
from setpiece.schema import Lens
from setpiece.solve import gps, upright

NO_LINES = np.zeros((0, 4))
DEGREE = np.array([110_890.0, 93_453.0])  # metres north and east at 33 degrees of latitude, on WGS 84


def looking(heading, pitch):
    return Rotation.from_euler("xz", [pitch - 90, heading], degrees=True).as_matrix().T


def solve_of(centres, rotations, points):
    seen = [np.flatnonzero((points - c) @ r[2] > 0.1) for c, r in zip(centres, rotations, strict=True)]
    poses = [np.column_stack([r, -r @ c]) for c, r in zip(centres, rotations, strict=True)]
    placed = tuple(Placed(i, 0, pose, 0.1, seen[i], np.zeros((len(seen[i]), 2))) for i, pose in enumerate(poses))
    return Solve((Lens(640, 480, 500, 500, 320, 240),), placed, (), points, np.zeros((len(points), 3), np.uint8))


def scrambled(solve, seed):
    return upright.moved(solve, Similarity(0.3, Rotation.random(random_state=seed).as_matrix(), np.ones(3)))


def photos_with(ups):
    return [Photo(Path(), str(i), 640, 480, "", "", None, up=up, has_gps=True) for i, up in enumerate(ups)]


def tilt(found, truth):
    turn = found.placed[0].world_to_camera[:, :3].T @ truth.placed[0].world_to_camera[:, :3]
    return np.degrees(np.arccos(turn[2, 2].clip(-1, 1)))


def stood(truth, monkeypatch, ups=None, lines=NO_LINES, seed=0):
    """`lines` are in the true frame."""
    true_turn = {one.photo: one.world_to_camera[:, :3] for one in truth.placed}

    def line_planes(photo, lens, placed):
        return np.column_stack([lines[:, :3] @ true_turn[placed.photo].T @ placed.world_to_camera[:, :3], lines[:, 3]])

    monkeypatch.setattr(upright, "_line_planes", line_planes)
    return upright.stand_upright(photos_with(ups or [None] * len(truth.placed)), scrambled(truth, seed))


def verticals():
    angles = np.linspace(-0.6, 0.6, 50)
    return np.column_stack([np.cos(angles), np.sin(angles), 0 * angles, np.full(50, 100)])


def survey(seed=0, side=80.0, relief=0.3):
    random = np.random.default_rng(seed)
    centres = (np.mgrid[:4, :4, :1].reshape(3, -1).T / 3 + random.normal([0, 0, 0.5], 0.005, (16, 3))) * side
    points = random.normal([side / 2, side / 2, 0], [side / 3, side / 3, relief], (400, 3))
    return solve_of(centres, [looking(30 + 180 * (i // 4 % 2), -89) for i in range(16)], points)


def centres(solve):
    return centres_of(np.array([one.world_to_camera for one in solve.placed]))


@pytest.mark.parametrize("pitch", [-35, -50, -65, -90])
def test_a_lawn_is_the_ground_at_any_pitch(pitch, monkeypatch):
    points = np.random.default_rng(-pitch).normal([0, 1, 0], [1.5, 1.5, 0.02], (400, 3))
    truth = solve_of([[0.02 * i, 0.2 * i, 1.6] for i in range(8)], [looking(0, pitch)] * 8, points)
    assert tilt(stood(truth, monkeypatch, seed=-pitch), truth) < 0.5


@pytest.mark.parametrize(("pitch", "lines", "step"), [(0, 0, [1, 0, 0]), (35, 1, [1, 0, 0]), (10, 1, [0, 0, 1])])
def test_a_wall_does_not_become_the_floor(pitch, lines, step, monkeypatch):
    points = np.random.default_rng(1).normal([0, 6, 3], [3, 0.01, 2], (400, 3))
    truth = solve_of(np.outer(range(6), step) / 2, [looking(0, pitch)] * 6, points)
    assert tilt(stood(truth, monkeypatch, lines=verticals() if lines else NO_LINES), truth) < (1 if lines else 20)


def test_vertical_edges_tell_a_street_with_a_slight_fall_from_level_ground(monkeypatch):
    points = np.random.default_rng(0).normal([0, 6, 0], [2, 2, 0.002], (400, 3)) @ [[1, 0, 0], [0, 1, 0.01], [0, 0, 1]]
    truth = solve_of(np.outer(range(6), [0.5, 0, 0]) + np.array([0, 0, 1.6]), [looking(0, -15)] * 6, points)
    lines = np.vstack([verticals(), np.tile([0, 0, 1, 400], (50, 1))])
    assert tilt(stood(truth, monkeypatch, lines=lines), truth) < 0.2


def test_gravity_levels_rough_ground_unless_it_disagrees_with_the_solve(monkeypatch):
    points = np.random.default_rng(0).normal(0, 3, (400, 3))
    truth = solve_of(np.outer(range(16), [1, 0, 0]) - [8, 0, -20], [looking(4 * i, -89) for i in range(16)], points)
    ups = [tuple(one.world_to_camera[:, 2]) for one in truth.placed]
    assert tilt(stood(truth, monkeypatch, [(1.0, 0, 0), None, *ups[2:]]), truth) < 0.01
    without, stuck = stood(truth, monkeypatch), stood(truth, monkeypatch, [(0, -0.8, -0.6)] * 16)
    assert tilt(without, truth) > 0.1 and np.array_equal(stuck.points, without.points)


def test_vertical_edges_refute_a_sensor_that_is_wrong_alike_in_all_photos(monkeypatch):
    points = np.random.default_rng(1).normal([0, 6, 3], 1, (400, 3))
    truth = solve_of(np.outer(range(6), [0.5, 0, 0]), [looking(0, 0)] * 6, points)
    assert tilt(stood(truth, monkeypatch, [(0, -0.8, -0.6)] * 6, verticals()), truth) < 1


def located(start, fixes, monkeypatch, longitude=179.9998):
    north, east = (fixes[:, 1::-1] / DEGREE + [-33, longitude]).T
    positions = np.column_stack([north, (east + 180) % 360 - 180, fixes[:, 2] + 700])
    monkeypatch.setattr(gps, "read_position", lambda photo: positions[int(photo.name)])
    return gps.with_gps(photos_with([None] * len(fixes)), start)


@pytest.mark.parametrize("seed", range(6))
def test_gps_gives_metres_north_and_up_despite_a_stray_fix(seed, monkeypatch):
    truth = survey(seed)
    fixes = centres(truth) + np.random.default_rng(seed).normal(0, 0.5, (16, 3))
    fixes[seed] += 300
    up = [0, np.sin(seed / 3), np.cos(seed / 3)]  # up to 95 degrees off
    found = located(upright.stand_on(np.array(up), truth), fixes, monkeypatch)
    assert found.scale == "gps" and np.ptp(centres(found) - centres(truth), axis=0).max() < 2.5
    assert abs(np.median(found.points[:, 2])) < 1.5 and np.abs(np.median(found.points, axis=0)).max() < 20


@pytest.mark.parametrize("heights", [np.nan, 0])
def test_gps_without_heights_gives_metres_and_leaves_up(heights, monkeypatch):
    found = located(upright.stand_on(np.eye(3)[2], truth := survey()), centres(truth) * [1, 1, heights], monkeypatch)
    assert found.scale == "gps" and np.ptp(centres(found) - centres(truth), axis=0).max() < 0.05


@pytest.mark.parametrize(
    ("side", "noise", "factors"), [(80, 15, 1), (3, 0, 1), (3, 4, 1), (80, 0, 0), (80, 0.1, [-1, 1, 1])]
)
def test_gps_that_is_noisy_small_stuck_or_mirrored_is_passed_over(side, noise, factors, monkeypatch):
    truth = survey(side=side)
    fixes = centres(truth) * factors + np.random.default_rng(0).normal(0, noise, (16, 3))
    assert located(truth, fixes, monkeypatch) is truth


def saved(path, size=(96, 64), orientation=1, note=b"", fix=None, pixels=None, **extras):
    exif = Image.Exif()
    exif[Base.Orientation], exif[IFD.Exif] = orientation, {Base.MakerNote: note or b"none"}
    if fix:
        north, east = ((int(abs(x)), int(abs(x) * 60 % 60), round(abs(x) * 3600 % 60, 5)) for x in fix[:2])
        exif[IFD.GPSInfo] = {
            GPS.GPSLatitudeRef: "NS"[bool(fix[0] < 0)], GPS.GPSLatitude: north, GPS.GPSAltitude: float(fix[2]),
            GPS.GPSLongitudeRef: "EW"[bool(fix[1] < 0)], GPS.GPSLongitude: east,
        }  # fmt: skip
    (Image.new("RGB", size) if pixels is None else Image.fromarray(pixels)).save(path, exif=exif.tobytes(), **extras)
    return inspect(path, path.name)


def apple_note(*gravity):
    fractions = [part for value in gravity for part in (round(value * 1000), 1000)]
    return b"Apple iOS\0\0\x01MM" + struct.pack(">H" + "HHII" * 2 + "I6i", 2, 1, 9, 1, 14, 8, 10, 3, 44, 0, *fractions)


@pytest.mark.parametrize(
    ("size", "orientation", "gravity"),
    [
        ((96, 64), 1, (-0.8, 0, -0.6)), ((96, 64), 3, (0.8, 0, -0.6)), ((96, 64), 6, (0, -0.8, -0.6)),
        ((96, 64), 8, (0, 0.8, -0.6)), ((64, 96), 1, (0, -0.8, -0.6)), ((96, 64), 1, (0.8, 0, -0.6)),
    ],
)  # fmt: skip
def test_an_iphone_that_looks_down_however_it_is_held(size, orientation, gravity, tmp_path):
    assert saved(tmp_path / "a.jpg", size, orientation, apple_note(*gravity)).up == pytest.approx((0, -0.8, -0.6))


def test_a_damaged_note_costs_no_photo(tmp_path):
    note, random = apple_note(-1, 0, 0), np.random.default_rng(0)
    for cut in range(14, len(note)):
        assert saved(tmp_path / "a.jpg", note=note[:cut]).up is None
        up = saved(tmp_path / "a.jpg", note=note[:cut] + random.bytes(1) + note[cut + 1 :]).up
        assert up is None or np.linalg.norm(up) == pytest.approx(1)


@pytest.mark.parametrize(
    ("xmp", "up"),
    [
        (b'drone-dji:GimbalRollDegree="+0.00" drone-dji:GimbalPitchDegree="-90.00"', (0, 0, -1)),
        (b"<drone-parrot:CameraPitchDegree>-30.0</drone-parrot:CameraPitchDegree>", (0, -(0.75**0.5), -0.5)),
        (b"drone:GimbalPitchDegree='0' drone:GimbalRollDegree='90'", (-1, 0, 0)),
        (b'drone-dji:GimbalPitchDegree="+0.00" drone-dji:GimbalYawDegree="+0.00"', None),
        (b'drone-dji:GimbalPitchDegree="nan"', None),
    ],
)
def test_a_gimbal_gives_up(xmp, up, tmp_path):
    assert saved(tmp_path / "a.jpg", xmp=xmp).up == (up and pytest.approx(up))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_a_fix_is_read_from_the_file_and_is_no_part_of_the_photo(suffix, tmp_path):
    photo, blank = saved(tmp_path / f"a.{suffix}", fix=(-33.5, -70.25, 12)), saved(tmp_path / "b.jpg", fix=(0, 0, 0))
    assert read_position(photo) == pytest.approx((-33.5, -70.25, 12)) and not blank.has_gps
    assert replace(photo, path=blank.path, name=blank.name, digest=blank.digest, has_gps=False) == blank


def test_a_job_has_metres_from_gps_and_keeps_no_coordinate(tmp_path, capfd):
    views, place = corner_views(6, arc=60), np.array([-33.01234, 151.56789, 7654.3])
    true = 20 * np.array([view.centre for view in views])
    fixes = np.column_stack([true[:, 1::-1] / DEGREE, true[:, 2]]) + place
    (photos := tmp_path / "photos").mkdir()
    for number, (view, fix) in enumerate(zip(views, fixes, strict=True)):
        saved(photos / f"{number}.png", fix=tuple(fix), pixels=corner_photo(view)[0])
    words = ["reconstruct", str(photos), "--only=cameras", "-o"]
    result = tmp_path / "result"
    assert main([*words, str(result), "--json"]) == 0
    scene = read_scene(result)
    found = centres_of(np.array([camera.world_to_camera for camera in scene.cameras]))
    assert scene.scale == "gps" and np.ptp(found - true, axis=0).max() < 1 and np.abs(found).max() < 100
    assert "from GPS" in (result / "report.html").read_text("utf-8")

    files = [path for path in result.rglob("*") if path.is_file()]
    assert any("cache" in path.parts and path.suffix == ".npz" for path in files)
    read = np.array([read_position(inspect(path, "")) for path in photos.iterdir()]).ravel()
    trees = [str(np.load(path)["tree"]).encode() for path in files if path.suffix == ".npz"]
    for data in [*map(Path.read_bytes, files), *trees, "".join(capfd.readouterr()).encode()]:
        assert not re.search(rb"Exif\0|(?<![\d.])(33\.01[12]\d{3}|151\.56[789]\d{3}|76[5-9]\d\.\d)", data)
        assert not any(struct.pack("d", value) in data for value in read)

    assert main([*words, str(tmp_path / "again"), f"--cameras={result}", "--marker-size=0.1"]) == 0
    again = read_scene(tmp_path / "again")
    assert again.scale == "gps" and again.cameras[0].world_to_camera == scene.cameras[0].world_to_camera
    assert "keep their frame" in again.notices[0]
