"""The mesh and the splats from exact depth maps of a room's corner, whose walls are the planes x, y, z = 0."""

import io
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from PIL import Image
from plyfile import PlyData

from setpiece.camera.maps import DepthMap, Plate
from setpiece.cli.warm import corner_photo, corner_views
from setpiece.core.effort import EFFORTS
from setpiece.core.values import Splats, Surface
from setpiece.errors import InputError
from setpiece.export.glb import write_glb
from setpiece.export.ply import write_ply
from setpiece.mesh import topology
from setpiece.mesh.surface import Box, fuse
from setpiece.mesh.texture import paint
from setpiece.predict.agreement import cross_check
from setpiece.predict.planes import flatten
from setpiece.splats.backing import with_backing
from setpiece.splats.build import fit_splats
from setpiece.splats.merge import LEAST_LOSS, merge
from setpiece.splats.owners import owned_pixels
from setpiece.splats.render import Render
from setpiece.splats.table import in_blocks, rows_of

VIEWS = corner_views(5)
HELD_OUT = corner_views(4)[1]


def ignore(_):
    pass


def exact_map(index, view):
    depth = corner_photo(view)[1].astype(np.float32)
    normal = view.rotation.T[view.lift(depth).argmin(2)]
    stretch = np.linalg.norm(view.rays(), axis=2) / -(normal * view.rays()).sum(2)
    everywhere = np.ones(depth.shape, bool)
    gaussians = (
        np.uint8(255) * everywhere,
        (normal * 127).round().astype(np.int8),
        (32 * stretch).clip(32, 255).astype(np.uint8),
    )
    return DepthMap(index, view, depth, np.full_like(depth, 0.001), *gaussians, ~everywhere, everywhere)


@pytest.fixture
def maps():
    return [exact_map(*pair) for pair in enumerate(VIEWS)]


@pytest.fixture(scope="module")
def plates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plates")
    for index, (view, gain) in enumerate(zip(VIEWS, [0.75, 1, 1.1, 0.85, 1], strict=True)):
        Image.fromarray((corner_photo(view)[0] * gain).clip(0, 255).astype(np.uint8)).save(folder / f"{index}.png")
    return [Plate(view, folder / f"{index}.png") for index, view in enumerate(VIEWS)]


def fused(maps, budget, box=None):
    surface = fuse(maps, [], replace(EFFORTS["draft"], cell_pixels=2), budget, box, ignore)
    return surface.vertices, surface.faces


def psnr(image, photo):
    return -10 * np.log10(np.square(image - photo / 255).mean())


def test_the_mesh_is_one_piece_on_the_walls_within_its_budget(maps):
    for depth_map in maps:
        depth_map.trusted[np.linalg.norm(depth_map.view.lift(depth_map.depth) - [0.7, 0.7, 0], axis=2) < 0.15] = False
    maps[2].depth[40:60, 40:60] *= 0.7  # a floater
    vertices, faces = fused(cross_check(maps), 3000)
    assert 2000 < len(faces) <= 3000
    assert np.quantile(abs(vertices.min(1)), 0.98) < 0.02
    assert topology.components(topology.twins(faces) // 3, len(faces)).max() == 0
    rim = vertices[topology.half_edges(faces)[topology.borders(faces), 0]]
    assert np.linalg.norm(rim - [0.7, 0.7, 0], axis=1).min() > 0.3
    normals = topology.area_normals(vertices, faces)
    assert np.average(normals.sum(1) > 0, weights=np.linalg.norm(normals, axis=1)) > 0.99


def test_a_box_gets_the_whole_mesh(maps):
    box = Box((0.6, 0.6, 0, 0.8, 0.4, 0.5, 0, 0, 45))
    vertices, faces = fused(maps, 100_000, box)
    everything, all_faces = fused(maps, 100_000)
    assert box.holds(vertices, 0.01).all()
    assert np.ptp(vertices @ [1, 1, 0]) > 1.7 * np.ptp(vertices @ [1, -1, 0])
    assert len(faces) > 2 * box.holds(everything[all_faces].mean(1)).sum()
    with pytest.raises(InputError, match="box holds no surface"):
        fused(maps, 1000, Box((9, 9, 9, 1, 1, 1, 0, 0, 0)))


def test_unsure_walls_are_flattened_and_measured_relief_stays(maps):
    waves = 0.008 * np.sin(np.arange(240, dtype=np.float32) / 9)
    unsure = [replace(m, depth=m.depth * (1 + np.roll(waves, 11 * m.plate)), error=m.error * 8) for m in maps]
    off = [np.median(abs(m.view.lift(m.depth).min(2))) for m in (unsure[2], flatten(unsure)[2])]
    assert off[1] < 0.25 * off[0]
    maps[2].depth[120:140, 100:130] *= 0.98
    np.testing.assert_allclose(flatten(maps)[2].depth, maps[2].depth, rtol=0.004)


def test_the_glb_shows_the_room_without_the_photos_exposures(maps, plates, tmp_path):
    for depth_map in maps:
        depth_map.trusted[np.linalg.norm(depth_map.view.lift(depth_map.depth) - [0.7, 0.7, 0], axis=2) < 0.3] = False
    surface = fuse(maps, plates, EFFORTS["standard"], 3000, None, ignore)
    mesh = paint(plates, surface, EFFORTS["standard"], ignore)
    write_glb(mesh, tmp_path / "mesh.glb")
    (read,) = trimesh.load_scene(tmp_path / "mesh.glb", process=False).geometry.values()
    assert np.array_equal(read.triangles[..., [0, 2, 1]] * [1, -1, 1], surface.vertices[surface.faces])
    texture = read.visual.material.baseColorTexture
    Image.fromarray(mesh.texture).save(fine := io.BytesIO(), "JPEG", quality=95)
    assert texture.quantization == Image.open(fine).quantization

    points = surface.vertices[surface.faces].mean(1)
    away = np.linalg.norm(points - [0.7, 0.7, 0], axis=1)
    assert surface.inferred[away < 0.2].mean() > 0.9
    assert surface.inferred[(away > 0.45) & (away < 1)].mean() < 0.02
    assert np.array_equal(read.vertex_attributes["_INFERRED"].ravel()[read.faces].all(1), surface.inferred)
    inside, large = HELD_OUT.shows(points), HELD_OUT.resized(960, 704)
    columns, rows = large.project(points[inside])[0].astype(int).T
    u, v = ((read.visual.uv[read.faces].mean(1)[inside] * [1, -1] + [0, 1]) * texture.size).astype(int).T
    assert psnr(np.asarray(texture)[v, u] / 255, corner_photo(large)[0][rows, columns]) > 22


def drawn(splats, view, shell=True):
    rows = rows_of(splats)[: len(splats.positions) - (0 if shell else splats.shell)]
    return Render(in_blocks(rows), view).image.transpose(1, 2, 0)


def test_the_number_of_splats_follows_the_detail_and_not_the_number_of_photos(maps):
    def count(chosen, contrast=1):
        photos = [corner_photo(m.view)[0] // contrast for m in chosen]
        return len(merge(chosen, photos, owned_pixels(chosen), LEAST_LOSS, 10**6).positions)

    assert count([exact_map(*pair) for pair in enumerate(corner_views(12))]) < 1.25 * count(maps[::2])
    assert count(maps[::2], contrast=8) < 0.5 * count(maps[::2])


def test_the_fine_tune_sharpens_within_the_budget_and_the_background_becomes_a_shell(maps, plates, monkeypatch):
    monkeypatch.setattr("setpiece.splats.fine_tuning.CROP_PIXELS", 25_000)
    for depth_map in maps:
        depth_map.background[depth_map.view.lift(depth_map.depth)[..., 2] > 1.2] = True
        depth_map.trusted[depth_map.background] = False
    photo, depth = corner_photo(HELD_OUT)
    height, scores = HELD_OUT.lift(depth)[..., 2], []
    for effort in (EFFORTS["draft"].splats, replace(EFFORTS["standard"].splats, steps=160)):
        splats = fit_splats(plates, maps, effort, 20_000, ignore)
        image = drawn(splats, HELD_OUT)
        scores.append(psnr(image[height < 1.1, :3], photo[height < 1.1]))
        assert len(splats.positions) <= 20_000
        assert image[..., 3].max() < 0.3
        assert np.quantile(abs(splats.positions[: -splats.shell].min(1)), 0.99) < 0.1
        assert np.linalg.norm(splats.positions[-splats.shell :], axis=1).min() > 6
    assert scores[1] > scores[0] + 2


def test_a_thin_part_before_the_background_is_not_taken_for_a_floater(maps, plates):
    for depth_map in maps:
        depth_map.background[:] = abs(depth_map.view.lift(depth_map.depth)[..., 2] - 0.6) > 0.06
        depth_map.trusted[depth_map.background] = False
    splats = fit_splats(plates, maps, replace(EFFORTS["standard"].splats, steps=100), None, ignore)
    off = abs(HELD_OUT.lift(corner_photo(HELD_OUT)[1])[..., 2] - 0.6)
    clear = drawn(splats, HELD_OUT, shell=False)[..., 3]
    assert clear[off < 0.04].mean() < 0.05
    assert clear[off > 0.1].mean() > 0.95


def grid_of_faces(corner, across, along, cells=12):
    steps = np.stack(np.mgrid[: cells + 1, : cells + 1], 2).reshape(-1, 2) / cells
    first = (np.arange(cells)[:, None] * (cells + 1) + np.arange(cells)).reshape(-1, 1)
    faces = np.vstack([first + np.array([0, cells + 1, cells + 2]), first + np.array([0, cells + 2, 1])])
    return (corner + steps @ np.array([across, along])).astype(np.float32), faces


def test_the_backing_closes_a_floor_from_above_and_leaves_out_what_the_photos_contradict(maps, plates):
    for depth_map in maps:
        depth_map.error[np.linalg.norm(depth_map.view.lift(depth_map.depth) - [0.7, 0.7, 0], axis=2) < 0.1] = 1
        depth_map.opacity[depth_map.error == 1] = 0
    fitted = fit_splats(plates, maps, EFFORTS["draft"].splats, 40_000, ignore)
    floor, faces = grid_of_faces([0, 0, 0], [4, 0, 0], [0, 4, 0])
    phantom, _ = grid_of_faces([0.6, 0.3, 0.6], [0.4, 0, 0], [0, 0.4, 0])
    faces = np.vstack([faces, faces + len(floor)])
    surface = Surface(np.vstack([floor, phantom]), faces, np.zeros(len(faces), bool), tuple(range(len(plates))))
    solid = with_backing(fitted, surface, plates, 60_000, ignore)

    above = replace(HELD_OUT, world_to_camera=np.array([[1.0, 0, 0, -2], [0, -1, 0, 2], [0, 0, -1, 3.6]]))
    assert drawn(fitted, above, shell=False)[..., 3].mean() > 0.2
    assert np.quantile(drawn(solid, above, shell=False)[..., 3], 0.99) < 0.1
    photo = corner_photo(HELD_OUT)[0]
    assert psnr(drawn(solid, HELD_OUT)[..., :3], photo) > psnr(drawn(fitted, HELD_OUT)[..., :3], photo) - 0.3
    assert np.array_equal(solid.positions[-solid.shell :], fitted.positions[-fitted.shell :])
    for spare in (0, 1, 300):
        budget = len(fitted.positions) + spare
        assert len(with_backing(fitted, surface, plates, budget, ignore).positions) <= budget


@pytest.mark.parametrize("degree", range(4))
def test_the_ply_has_the_standard_layout(degree, tmp_path):
    rng, count = np.random.default_rng(degree), (degree + 1) ** 2
    splats = Splats(*(rng.random((9, *shape), np.float32) for shape in ((3,), (3,), (4,), (), (count, 3))))
    write_ply(splats, tmp_path / "splats.ply")
    rows = PlyData.read(tmp_path / "splats.ply")["vertex"].data
    assert len(rows.dtype.names) == 14 + 3 * count
    np.testing.assert_allclose(1 / (1 + np.exp(-rows["opacity"])), splats.opacities, atol=1e-5)
    np.testing.assert_allclose(np.exp(rows["scale_2"]), splats.scales[:, 2], rtol=1e-5)
    assert np.array_equal([rows["z"], rows["rot_0"]], [splats.positions[:, 2], splats.rotations[:, 0]])
    for channel, term in np.ndindex(3, count):
        name = f"f_rest_{channel * (count - 1) + term - 1}" if term else f"f_dc_{channel}"
        assert np.array_equal(rows[name], splats.harmonics[:, term, channel])
