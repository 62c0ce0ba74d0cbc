"""The COLMAP model, as pycolmap reads it back."""

from pathlib import Path

import cv2
import numpy as np
import pycolmap
import pytest

from setpiece.core.values import Photo, Placed, Solve
from setpiece.export.colmap import write_colmap
from setpiece.schema import Lens

LENSES = (Lens(640, 480, 500, 505, 322, 238, -0.1, 0.02, 0.001, -0.002), Lens(480, 640, 700, 700, 240, 320))
NAMES = ("a/1.jpg", "left out.jpg", "b/tést 场景.JPG", "b/1.jpg")


def observed(photo, lens_index, points, seen, chance):
    turn, shift, lens = chance.normal(0, 0.2, 3), np.array([0.0, 0, 6]), LENSES[lens_index]
    calibration = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]], float)
    pixels = cv2.projectPoints(points[seen], turn, shift, calibration, (lens.k1, lens.k2, lens.p1, lens.p2))[0][:, 0]
    return Placed(photo, lens_index, np.column_stack([cv2.Rodrigues(turn)[0], shift]), 0.0, seen, np.float32(pixels))


@pytest.mark.parametrize("seed", range(3))
def test_cameras_points_and_observations_survive(seed, tmp_path):
    chance = np.random.default_rng(seed)
    points, colours = chance.normal(size=(20, 3)), chance.integers(256, size=(20, 3), dtype=np.uint8)
    placed = tuple(
        observed(photo, lens, points, chance.permutation(20)[:count].astype(np.int32), chance)
        for photo, lens, count in ((0, 0, 20), (2, 1, 20), (3, 0, 7))
    )
    photos = [Photo(Path(name), name, 640, 480, name, "", None) for name in NAMES]
    write_colmap(photos, Solve(LENSES, placed, (), points, colours), tmp_path / "colmap")
    model = pycolmap.Reconstruction(tmp_path / "colmap")
    assert [model.cameras[number].model.name for number in (1, 2)] == ["OPENCV", "PINHOLE"]
    assert model.num_reg_images() == 3
    for one in placed:
        image = model.find_image_with_name(NAMES[one.photo])
        assert np.allclose(image.cam_from_world().matrix(), one.world_to_camera)
        read = [model.points3D[point.point3D_id] for point in image.points2D]
        assert np.array_equal([point.xyz for point in read], points[one.seen])
        assert np.array_equal([point.color for point in read], colours[one.seen])
        assert all(0 <= point.error < 1e-3 for point in read)
