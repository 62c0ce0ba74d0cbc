"""Cameras as other programs leave them."""

import json
import shutil
from dataclasses import astuple, replace

import numpy as np
import pycolmap
import pytest
from PIL import Image
from test_lenses import colmap
from test_solve import LENS, ROOM, as_photos, centre, corner_poses, photograph, quiet

from setpiece.camera.lens import to_pixels
from setpiece.core.values import Placed, Solve
from setpiece.errors import InputError
from setpiece.export.colmap import write_colmap
from setpiece.ingest.cameras.reading import read_cameras
from setpiece.ingest.photos import find_photos, read_pixels
from setpiece.options import Options
from setpiece.pipeline.running import reconstruct
from setpiece.result.reading import read_scene
from setpiece.schema import Lens
from setpiece.solve.photos.cameras import adopt

POSES = corner_poses(3)
SKEWED = replace(LENS, fy=404.0, cx=252.0, cy=171.0, k1=-0.05, p1=0.004, p2=-0.003)


def true_solve(photos, lens):
    """With points on a wall, in their true colours."""
    points = np.random.default_rng(0).uniform([ROOM, -1, -ROOM], [ROOM, ROOM, 0], (600, 3))
    pixels = np.array([to_pixels(lens, points @ pose[:, :3].T + pose[:, 3]) for pose in POSES])
    shown = ((pixels > 0) & (pixels < [lens.width, lens.height])).all(axis=(0, 2))
    points, pixels, every = points[shown], pixels[:, shown], np.arange(shown.sum(), dtype=np.int32)
    placed = tuple(Placed(index, 0, pose, 0, every, pixels[index]) for index, pose in enumerate(POSES))
    return Solve((lens,), placed, (), points, read_pixels(photos[0])[tuple(pixels[0].astype(int).T[::-1])])


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    photos = as_photos(folder / "images", [photograph(pose, SKEWED) for pose in POSES])
    write_colmap(photos, solve := true_solve(photos, SKEWED), folder / "sparse/0")
    return folder, photos, solve


def check(photos, found, truth):
    """Each true point falls on its own colour in each upright photo, and the cameras stand where they stood."""
    assert len(found.placed) == len(POSES)
    for placed, pose in zip(found.placed, POSES, strict=True):
        local = truth.points @ placed.world_to_camera[:, :3].T + placed.world_to_camera[:, 3]
        pixels = to_pixels(found.lenses[placed.lens], local)
        colours = read_pixels(photos[placed.photo])[tuple(pixels.astype(int).T[::-1])]
        assert np.median(np.abs(colours.astype(int) - truth.colours)) < 8
        assert centre(placed.world_to_camera) == pytest.approx(centre(pose))
        assert (placed.error_px or 0) < 1e-3


@pytest.mark.parametrize("path", ["", "sparse", "sparse/0", "sparse/0/images.bin"])
def test_a_project_is_found_from_any_of_its_folders(project, path):
    folder, photos, solve = project
    check(photos, read_cameras(photos, folder / path), solve)


def test_of_several_models_the_one_of_these_photos_is_taken(project, tmp_path):
    _, photos, solve = project
    write_colmap(photos, replace(solve, placed=solve.placed[:2]), tmp_path / "distorted/sparse/0")
    write_colmap(photos, solve, tmp_path / "distorted/sparse/1")
    write_colmap(photos, replace(solve, lenses=(Lens(476, 357, 400, 400, 238, 178),)), tmp_path / "sparse/0")
    assert read_cameras(photos, tmp_path).lenses == (SKEWED,)
    check(photos, read_cameras(photos, tmp_path), solve)


def tagged(photos, folder, orientation):
    folder.mkdir()
    (exif := Image.Exif())[274] = orientation
    for photo in photos:
        Image.open(photo.path).save(folder / photo.name, exif=exif, quality=98)
    return find_photos([folder])[0]


@pytest.mark.parametrize("orientation", [3, 6, 8])
@pytest.mark.parametrize("baked", [False, True])
def test_cameras_of_the_stored_pixels_are_turned_with_their_photos(project, orientation, baked, tmp_path):
    folder, photos, solve = project
    photos = tagged(photos, tmp_path / "tagged", orientation)
    photos = as_photos(tmp_path / "baked", map(read_pixels, photos)) if baked else photos
    check(photos, read_cameras(photos, folder), solve)


@pytest.mark.parametrize("orientation", [2, 3, 6])
def test_cameras_of_the_upright_photos_are_not_turned_again(project, orientation, tmp_path):
    _, photos, solve = project
    undo = {2: Image.Transpose.FLIP_LEFT_RIGHT, 3: Image.Transpose.ROTATE_180, 6: Image.Transpose.ROTATE_90}[
        orientation
    ]
    stored = as_photos(tmp_path / "stored", [np.asarray(Image.open(photo.path).transpose(undo)) for photo in photos])
    photos = tagged(stored, tmp_path / "tagged", orientation)
    check(photos, read_cameras(photos, project[0]), solve)


def test_photos_that_exif_mirrors_against_their_cameras_are_refused(project, tmp_path):
    with pytest.raises(InputError, match="EXIF mirrors it"):
        read_cameras(tagged(project[1], tmp_path / "tagged", 2), project[0])


def test_converted_photos_in_folders_find_their_cameras(project, tmp_path):
    _, photos, solve = project
    write_colmap([replace(photo, name=f"images\\cam{n}\\IMG.JPG") for n, photo in enumerate(photos)], solve, tmp_path)
    for number, photo in enumerate(photos):
        (tmp_path / f"cam{number}").mkdir()
        Image.open(photo.path).reduce(2).save(tmp_path / f"cam{number}/img.png")
    halves = find_photos(sorted(tmp_path.glob("cam?")))[0]
    for found, true in zip(read_cameras(halves, tmp_path).placed, solve.placed, strict=True):
        np.testing.assert_allclose(found.pixels, true.pixels / 2, atol=1e-4)
        assert found.error_px < 1e-3


def transforms(folder, shared, own=None, scale=1, encoding="utf-8"):
    frames = []
    for number, pose in enumerate(POSES):
        matrix = np.vstack([np.column_stack([scale * pose[:, :3].T * [1, -1, -1], centre(pose)]), [0, 0, 0, 1]])
        frames.append({"file_path": f"./images/{number}", "transform_matrix": matrix.tolist()} | (own or {}))
    (folder / "transforms.json").write_text(json.dumps(shared | {"frames": frames}), encoding=encoding)
    return folder / "transforms.json"


KEYS = {"w": 960.0, "h": 720.0, "fl_x": 800, "fl_y": 808, "cx": 504, "cy": 342, "k1": -0.05, "p1": 0.004, "p2": -0.003}


@pytest.mark.parametrize(
    "form", [{}, {"own": KEYS}, {"scale": 0.01}, {"encoding": "utf-8-sig"}, {"encoding": "utf-16"}]
)
def test_transforms_json_gives_its_cameras(project, form, tmp_path):
    _, photos, solve = project
    path = transforms(tmp_path, {"fl_x": 1} if "own" in form else KEYS, **form)
    for given in (path, tmp_path):
        check(photos, found := read_cameras(photos, given), solve)
        assert found.lenses == (SKEWED,)


def test_transforms_json_may_have_only_an_angle_or_another_model(project, tmp_path):
    def lens(**keys):
        return read_cameras(project[1], transforms(tmp_path, keys)).lenses[0]

    assert astuple(lens(camera_angle_x=2 * np.arctan(0.6)))[:10] == pytest.approx(astuple(LENS)[:10])
    fisheye = lens(fl_x=300, camera_model="OPENCV_FISHEYE", k1=0.1, k4=0.01)
    assert (fisheye.model, fisheye.terms) == ("OPENCV_FISHEYE", (0.1, 0, 0, 0.01))
    assert lens(fl_x=300, k3=0.01).terms == (0, 0, 0, 0, 0.01, 0, 0, 0)


@pytest.mark.parametrize(
    ("keys", "own", "message"),
    [
        ({}, {}, "'camera_angle_x' is missing"),
        ({"fl_x": "wide"}, {}, "damaged or incomplete"),
        ({"fl_x": -1}, {}, "impossible lens"),
        ({"fl_x": 400, "camera_model": "EQUIRECTANGULAR"}, {}, "is EQUIRECTANGULAR"),
        ({"fl_x": 400}, {"transform_matrix": np.diag([-1, 1, 1, 1]).tolist()}, "mirrored"),
    ],
)
def test_a_transforms_json_that_cannot_be_used_says_why(project, keys, own, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_cameras(project[1], transforms(tmp_path, keys, own))


@pytest.mark.parametrize(
    "lens",
    [
        Lens.of("OPENCV_FISHEYE", 480, 360, 300.0, 300.0, 240.0, 180.0, 0.02, -0.01, 0.0, 0.0),
        Lens.of("FULL_OPENCV", 480, 360, 400.0, 400.0, 240.0, 180.0, 0.3, 0.0, 0.0, 0.0, 0.01, 0.45, 0.0, 0.0),
    ],
    ids=lambda lens: lens.model,
)
def test_other_lens_models_give_straight_plates_and_place_further_photos(lens, tmp_path):
    poses = [*POSES, corner_poses(7)[2]]
    photos = as_photos(tmp_path / "photos", [photograph(pose, lens) for pose in poses])
    write_colmap(photos, true_solve(photos, lens), tmp_path / "given")
    options = Options(only=("cameras",), model="bundled", cameras=tmp_path / "given")
    scene = reconstruct([tmp_path / "photos"], result := tmp_path / "result", options)
    assert (scene.format, scene.lenses, read_scene(result)) == (2, (lens,), scene)
    assert np.abs(scene.cameras[3].world_to_camera - poses[3]).max() < 0.01
    assert np.array_equal(pycolmap.Reconstruction(result / "colmap").camera(1).params, colmap(lens).params)
    plate = scene.cameras[0].pinhole
    ideal = photograph(POSES[0], Lens(plate.width, plate.height, plate.focal, plate.focal, plate.cx, plate.cy))
    assert np.median(np.abs(np.asarray(Image.open(result / scene.cameras[0].plate))[..., 0] - ideal.astype(int))) <= 2
    shutil.rmtree(tmp_path / "given")
    assert adopt(photos, result, quiet).lenses == (lens,)
