"""PatchMatch, the refinement and the topology, in a room's corner whose walls are the planes x, y, z = 0."""

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import map_coordinates

from setpiece.camera.attention import coarseness
from setpiece.camera.maps import UNKNOWN, DepthMap, Plate
from setpiece.cli.warm import corner_photo, corner_views
from setpiece.core.gather import addresses, fine_detail, interpolate
from setpiece.core.kernels import kernel
from setpiece.core.simd import load, store
from setpiece.mesh import octree, tidy, topology
from setpiece.mesh.refine import refine
from setpiece.mesh.sight import survey
from setpiece.mesh.simplify import simplify
from setpiece.predict.background import grow_background
from setpiece.predict.sharpen import sharpen

VIEWS = corner_views(5)
PIXEL = 4 / VIEWS[0].focal  # about its size at the corner


@pytest.fixture(scope="module")
def plates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plates")
    for index, view in enumerate(VIEWS):
        Image.fromarray(corner_photo(view)[0]).save(folder / f"{index}.png")
    return [Plate(view, folder / f"{index}.png") for index, view in enumerate(VIEWS)]


def square(corner, across, down, cuts):
    steps = np.indices((cuts + 1, cuts + 1)).reshape(2, -1).T / cuts
    first = np.arange(len(steps)).reshape(cuts + 1, -1)[:-1, :-1].reshape(-1, 1)
    faces = first + np.array([0, cuts + 1, 1, 1, cuts + 1, cuts + 2])
    return corner + steps @ [across, down], faces.reshape(-1, 3).astype(np.int32)


@kernel
def look_up(images, columns, rows, out):
    store(out, 0, interpolate(images, load(columns, 0), load(rows, 0)))


@pytest.mark.parametrize("seed", range(3))
def test_each_lane_interpolates_its_own_picture(seed):
    rng = np.random.default_rng(seed)
    details = [fine_detail(rng.integers(0, 256, (*rng.integers(9, 30, 2), 3), np.uint8)) for _ in range(8)]
    rows, columns = np.array([rng.uniform(0, np.subtract(d.shape, 1.01)) for d in details], np.float32).T.copy()
    look_up(addresses(details), columns, rows, found := np.empty(8, np.float32))
    places = zip(details, rows, columns, strict=True)
    np.testing.assert_allclose(found, [map_coordinates(d % 256, [[y], [x]], float, 1)[0] for d, y, x in places], 1e-4)


def test_patchmatch_mends_unsure_depth_and_leaves_masked_pixels_alone(plates):
    truths, maps = [corner_photo(view)[1].astype(np.float32) for view in VIEWS], []
    for index, (view, truth) in enumerate(zip(VIEWS, truths, strict=True)):
        normal = (view.rotation.T[view.lift(truth).argmin(2)] * 127).round().astype(np.int8)
        depth, error, yes = truth.copy(), np.full_like(truth, 0.001), np.ones(truth.shape, bool)
        depth[50:130, 70:170] *= 1.04 - 0.02 * index
        error[50:130, 70:170], error[80:90, 100:110] = 0.05, UNKNOWN
        maps.append(DepthMap(index, view, depth, error, yes * np.uint8(255), normal, yes * np.uint8(32), ~yes, yes))
    found = sharpen(maps, plates, 10**6, lambda _: None)[1]
    assert (abs(found.depth / truths[1] - 1)[50:130, 70:170] < 0.006).mean() > 0.8
    assert np.median(found.error[50:130, 70:170]) < 0.006
    assert np.array_equal(found.depth[80:90, 100:110], maps[1].depth[80:90, 100:110])
    assert (found.error[80:90, 100:110] == UNKNOWN).all()


@pytest.mark.parametrize("offset", [-1.5, 1.5])
def test_a_rough_floor_is_moved_to_where_the_photos_agree(plates, offset):
    vertices, faces = square([0.1, 0.1, offset * PIXEL], [1, 0, 0], [0, 1, 0], 30)
    vertices[:, 2] += np.random.default_rng(0).normal(0, 0.5 * PIXEL, len(vertices))
    found = refine(plates, 10**6, vertices, np.full(len(vertices), 1 / 30), faces)
    assert np.median(abs(found[:, 2])) < 0.5 * PIXEL
    assert np.median(topology.vertex_normals(found, faces)[:, 2]) > np.cos(np.radians(4))


@pytest.mark.parametrize("seed", range(4))
def test_the_contour_of_noise_stays_manifold_when_it_is_cut_and_simplified(seed):
    rng, cube = np.random.default_rng(seed), octree.Cube(np.zeros(3), 1.0)
    grid = octree.Grid(cube, cube.wishes(rng.uniform(0.4, 0.6, (150, 3)), 2 ** rng.uniform(-6, -4, 150)))
    vertices, cells, faces = grid.contour(rng.normal(size=len(grid.places)))
    faces, vertices, cells = topology.unpinch(faces[rng.random(len(faces)) < 0.98], vertices, cells)
    vertices = tidy.smoothed(vertices, faces, np.ones(len(vertices), bool))
    for points, triangles in (vertices, faces), simplify(vertices, cells, faces, len(faces) // 3):
        corners = points.astype(np.float32)[triangles[topology.sound(points.astype(np.float32), triangles)]]
        welded = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)[1].reshape(-1, 3)
        assert np.unique(np.sort(topology.half_edges(welded)), axis=0, return_counts=True)[1].max() == 2
        assert len(corners) > 0.9 * len(triangles)


def test_a_photo_does_not_paint_what_lies_just_beside_a_near_object(plates):
    floor, floor_faces = square([0, 0, 0], [2, 0, 0], [0, 2, 0], 100)
    card, card_faces = square([1, 1, 0.6], [0.4, 0, 0], [0, 0.4, 0], 1)
    vertices, faces = np.vstack([floor, card]), np.vstack([floor_faces, card_faces + len(floor)])
    weights = survey(plates, vertices, faces, 10**6)[2].view_weights(vertices, floor_faces)[1]
    outline = VIEWS[2].project(square([1, 1, 0.6], [0.4, 0, 0], [0, 0.4, 0], 40)[0])[0]
    pixels = VIEWS[2].project(floor[floor_faces].mean(1))[0]
    gaps = np.linalg.norm(pixels[:, None] - outline[::3], axis=2).min(1)
    assert (gaps < 1.5).sum() > 50
    assert not weights[gaps < 1.5].any()
    assert weights[(gaps > 7) & (gaps < 12)].all()


def test_what_every_photo_looks_at_is_finer_than_what_lies_aside():
    points = np.vstack([VIEWS[2].lift(corner_photo(VIEWS[2])[1])[::8, ::8].reshape(-1, 3), [0.2, 0.2, 0.2], [3, 0, 0]])
    *_, subject, aside = coarseness(points, VIEWS)
    assert subject < 1.1 and aside > 2.5


def test_an_unmatched_object_before_the_sky_is_not_background():
    pixels, background = np.full((90, 120, 3), 220, np.uint8), np.ones((90, 120), bool)
    pixels[40:50, 50:65], background[10:14, 10:14] = 60, False
    found = grow_background(background, np.ones((90, 120), np.float32), pixels)
    assert not found[40:50, 50:65].any()
    assert found[:38].all()
