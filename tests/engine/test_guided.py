"""Jobs with a pretrained model. A stand-in that knows the truth takes its place, so none of this rates a model."""

import json
from dataclasses import replace

import hard_scenes as hard
import numpy as np
import pytest
import random_weights
import trimesh
from PIL import Image
from tiny_jobs import contents, write_photos, write_strangers

from setpiece.camera.view import View
from setpiece.core.raster import rasterise
from setpiece.errors import InputError
from setpiece.ingest.photos import find_photos
from setpiece.options import Options
from setpiece.pipeline import solver, solver_process
from setpiece.pipeline.running import reconstruct
from setpiece.pretrained.chunks import propose
from setpiece.pretrained.proposals import GuidedRequest
from setpiece.solve.guided.solution import solve_guided
from setpiece.solve.guided.verification import CONTRADICTED

CAMERAS, DRAFT = Options(only=("cameras",)), Options("draft", splats=20_000, triangles=20_000)


@pytest.fixture(autouse=True)
def solver_in_this_process(monkeypatch):
    monkeypatch.setattr(solver_process, "_ask", solver.answer)


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    scene = hard.bare_room(0)
    return scene, hard.photograph(scene, tmp_path_factory.mktemp("room"))


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    scene = hard.wide_ring(4)
    return scene, hard.photograph(scene, tmp_path_factory.mktemp("ring"))


def guided(known, size=16):
    photos, model = find_photos([truth.path for truth in known], None)[0], hard.Double(known)
    proposals = propose(model, photos, None, size, lambda done: None)
    return solve_guided(GuidedRequest(tuple(photos), proposals, None), lambda done: None), model


def mesh_depth(result, camera):
    mesh = trimesh.load_mesh(result / "mesh.glb", process=False)
    view = View.of(camera.pinhole, np.array(camera.world_to_camera))
    with np.errstate(divide="ignore"):
        return 1 / rasterise(mesh.vertices[:, [0, 2, 1]] * [1, -1, 1], np.array(mesh.faces), view)[0]


def depth_errors(result, camera, scene, view):
    """After one scale. Holes are infinite."""
    ratios = mesh_depth(result, camera) / hard.true_depth(scene, view)
    return np.abs(ratios / np.median(ratios[np.isfinite(ratios)]) - 1)


def test_photos_far_apart_are_all_placed_and_exact(ring, tmp_path):
    scene, paths = ring
    with pytest.raises(InputError, match="setpiece models download da3-small"):
        reconstruct(paths, tmp_path / "plain", CAMERAS)
    with hard.installed(hard.Double(hard.truths(scene, paths))):
        result = reconstruct(paths, tmp_path / "result", CAMERAS)
    assert [camera.checked for camera in result.cameras] == [True] * 6
    assert np.median(hard.pair_errors(*hard.poses_of(result, scene))) < 0.5


@pytest.mark.slow
def test_a_bare_room_gets_all_its_cameras_and_its_walls(room, tmp_path):
    scene, paths = room
    plain = reconstruct(paths, tmp_path / "plain", CAMERAS)
    assert len(plain.cameras) <= 5 and "models download" in plain.notices[0]
    with hard.installed(model := hard.Double(hard.truths(scene, paths))):
        result = reconstruct(paths, tmp_path / "result", Options(only=("mesh",), triangles=20_000))
    assert len(result.cameras) == 10 and np.median(hard.pair_errors(*hard.poses_of(result, scene))) < 0.5
    assert [with_cameras for _, with_cameras in model.calls] == [False, True]
    pairs = zip(result.cameras, scene.views, strict=True)
    assert np.mean([depth_errors(tmp_path / "result", camera, scene, view) < 0.03 for camera, view in pairs]) > 0.95


def test_the_model_is_not_asked_for_cameras_that_matching_finds(tmp_path):
    with hard.installed(None):
        assert len(reconstruct([write_photos(tmp_path / "photos")], tmp_path / "result", CAMERAS).cameras) == 4


def test_a_proposal_that_the_photos_contradict_is_dropped(ring, room):
    known = hard.truths(*ring)
    known[2] = replace(known[2], path=room[1][2])  # the stand-in puts another place's photo into the ring
    solve = guided(known)[0]
    assert len(solve.placed) == 5
    assert [(out.name[-7:], out.reason) for out in solve.left_out] == [("002.jpg", CONTRADICTED)]


def test_a_camera_that_sees_only_a_blank_wall_is_kept_and_marked(room):
    scene, paths = room
    view = scene.views[3]
    turn = hard.looking(view.centre, view.lift(np.ones((480, 640)))[150, 130], 640, 480, 1400)
    blank = replace(scene, views=(turn,))
    (path,) = hard.photograph(blank, paths[0].parent, "wall")
    with Image.open(path) as bright, Image.open(paths[3]) as other:  # at that photo's exposure
        gain = np.asarray(other)[150, 130].mean() / np.asarray(bright)[240, 320].mean()
        bright.point(lambda value: round(value * gain)).save(path)
    solve = guided([*hard.truths(scene, paths)[:4], *hard.truths(blank, [path])])[0]
    assert {one.photo: one.checked for one in solve.placed} == {0: True, 1: True, 2: True, 3: True, 4: False}


def test_one_photo_gives_a_camera_a_mesh_cut_at_its_edges_and_splats(ring, tmp_path):
    scene, paths = ring
    with hard.installed(hard.Double(hard.truths(scene, paths))):
        result = reconstruct(paths[:1], tmp_path, DRAFT)
    assert [camera.checked for camera in result.cameras] == [False] and result.splats.count > 2000
    errors = depth_errors(tmp_path, result.cameras[0], scene, scene.views[0])
    assert (errors < 0.15).mean() > 0.85
    mesh = trimesh.load_mesh(tmp_path / "mesh.glb", process=False)
    pose = np.array(result.cameras[0].world_to_camera)
    depths = (mesh.vertices[:, [0, 2, 1]] * [1, -1, 1] @ pose[2, :3] + pose[2, 3])[mesh.faces]
    sights = mesh.triangles_center[:, [0, 2, 1]] * [1, -1, 1] + pose[:, 3] @ pose[:, :3]
    facing = np.abs((mesh.face_normals[:, [0, 2, 1]] * [1, -1, 1] * sights).sum(1)) / np.linalg.norm(sights, axis=1)
    assert not ((facing < 0.05) & (depths.max(1) > 1.15 * depths.min(1))).any()  # no skirts


def test_one_photo_without_a_model_gives_a_level_camera_and_names_the_model(sample_photos, tmp_path):
    truth = json.loads((sample_photos.parent / "truth.json").read_text())["cameras"]["03.jpg"]
    with Image.open(sample_photos / "03.jpg") as photo:
        photo.save(tmp_path / "bare.png")  # without EXIF
    result = reconstruct([tmp_path / "bare.png"], tmp_path / "result", Options())
    (camera,) = result.cameras
    assert (result.mesh, result.splats) == (None, None) and (tmp_path / "result" / camera.plate).exists()
    assert "Depth Anything 3 Small adds a mesh and splats" in result.notices[-1]
    assert camera.pinhole.focal == pytest.approx(truth["fx"], rel=0.05)
    assert np.array(camera.world_to_camera)[:, 2] @ np.array(truth["world_to_camera"])[:3, 2] > np.cos(np.radians(1))


@pytest.mark.slow
def test_chunks_are_joined_without_drift(tmp_path):
    scene = hard.long_street(0, 20)
    solve, model = guided(hard.truths(scene, hard.photograph(scene, tmp_path)), 8)
    assert len(solve.placed) == 20 and max(count for count, _ in model.calls) == 8
    true = np.array([view.world_to_camera for view in scene.views])
    assert hard.drift(np.array([one.world_to_camera for one in solve.placed]), true) < 0.01


@pytest.mark.slow
def test_random_weights_change_nothing(tmp_path, monkeypatch):
    photos = write_photos(tmp_path / "photos")
    write_strangers(photos)
    monkeypatch.setenv("SETPIECE_MODELS", str(tmp_path / "models"))
    random_weights.install("da3-small")
    for model in ("bundled", "da3-small"):
        assert len(reconstruct([photos], tmp_path / model, replace(DRAFT, model=model)).cameras) == 4
    for name in ("colmap/images.bin", "mesh.glb", "splats.ply"):
        assert contents(tmp_path / "bundled")[name] == contents(tmp_path / "da3-small")[name]
