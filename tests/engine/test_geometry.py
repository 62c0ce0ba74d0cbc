import cv2
import numpy as np
import pycolmap
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from setpiece.camera import exposure
from setpiece.camera.undistort import plate_camera, undistort
from setpiece.camera.view import Picture, View
from setpiece.cli.warm import corner_photo, corner_views
from setpiece.core.arrays import unit
from setpiece.core.cubic import remap_rgb
from setpiece.core.raster import rasterise
from setpiece.mesh import octree, topology
from setpiece.schema import Lens

SEEDS = range(5)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_plate_shows_each_ray_where_its_pinhole_says_and_has_no_blank(seed):
    rng = np.random.default_rng(seed)
    width, height = map(int, rng.permutation([240, 160]))
    terms = [
        *rng.normal(220, 3, 2),
        *rng.normal([width / 2, height / 2], 10),
        *rng.normal(0, [0.1, 0.02, 0.002, 0.002]),
    ]
    lens = Lens(width, height, *terms)
    pinhole = plate_camera(lens)
    where = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32) + 0.5
    rays = View.of(pinhole, np.eye(3, 4)).rays().reshape(-1, 3)
    wanted = pycolmap.Camera(model="OPENCV", width=width, height=height, params=terms).img_from_cam(rays)
    assert (wanted > -0.01).all()
    assert (wanted < np.add([width, height], 0.01)).all()
    assert abs(undistort(where, lens, pinhole) - wanted.reshape(where.shape))[3:-3, 3:-3].max() < 0.08


@pytest.mark.parametrize("seed", SEEDS)
def test_the_rasteriser_equals_ray_casting_also_through_the_camera_plane(seed):
    rng = np.random.default_rng(seed)
    pose = np.column_stack([Rotation.from_rotvec(rng.normal(size=3)).as_matrix(), [0, 0, 1]])
    view, corners = View(40, 30, np.array([30.0, 33, 18, 16]), pose), rng.normal(size=(25, 3, 3))
    a, b, c = (corners @ pose[:, :3].T + pose[:, 3]).transpose(1, 0, 2)
    weights = np.einsum("nij,yxj->yxni", np.linalg.inv(np.stack([a, b, c], 2)), view.rays())
    wanted = np.where((weights >= 0).all(3), weights.sum(3), 0)
    inverse_depth, index = rasterise(corners.reshape(-1, 3), np.arange(75).reshape(-1, 3), view)
    np.testing.assert_allclose(inverse_depth, wanted.max(2), rtol=1e-4)
    assert np.array_equal(index, np.where(wanted.any(2), wanted.argmax(2), -1))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_ball_through_cells_of_many_sizes_is_closed_and_faces_out(seed):
    rng = np.random.default_rng(seed)
    centre, directions = rng.normal(size=3), unit(rng.normal(size=(60_000, 3)))
    cube = octree.Cube.around(centre - 1.1, centre + 1.1, 0.05)
    wishes = cube.wishes(centre + directions, 0.06 * 3 ** (directions @ unit(rng.normal(size=3))))
    grid = octree.Grid(cube, wishes)
    vertices, cells, faces = grid.contour((np.linalg.norm(cube.points(grid.places) - centre, axis=1) - 1) / grid.sizes)
    assert len(np.unique(cells)) >= 4
    assert len(topology.borders(faces)) == 0
    assert (abs(np.linalg.norm(vertices - centre, axis=1) - 1) < 0.2 * cells).all()
    assert trimesh.Trimesh(vertices, faces, process=False).volume == pytest.approx(4 / 3 * np.pi, rel=0.03)


def test_exposures_are_evened_out():
    views, gains = corner_views(5, 60, 44), np.random.default_rng(0).uniform(0.6, 1.1, (5, 3))
    photos = [corner_photo(view.resized(240, 176))[0] * gain for view, gain in zip(views, gains, strict=True)]
    thumbnails = [
        Picture(v, cv2.resize(p, (60, 44), interpolation=cv2.INTER_AREA).astype(np.uint8))
        for v, p in zip(views, photos, strict=True)
    ]
    lights = exposure.even_out(thumbnails, [corner_photo(view)[1] for view in views])
    levels = gains * [light.gain for light in lights]
    assert abs(levels / levels.mean(0) - 1).max() < 0.04


@pytest.mark.parametrize("seed", range(3))
def test_the_cubic_kernel_equals_opencvs_inside_and_outside_the_picture(seed):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(0, 256, (*rng.integers(1, 30, 2), 3), np.uint8)
    maps = cv2.convertMaps(rng.uniform(-10, 40, (50, 60, 2)).astype(np.float32), None, cv2.CV_16SC2)
    plain = cv2.remap(pixels, *maps, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    assert np.abs(remap_rgb(pixels, *maps).astype(int) - plain).max() <= 1
