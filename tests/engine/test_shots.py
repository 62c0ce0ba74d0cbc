"""Whole solves of small rendered shots."""

import functools

import numpy as np
import pycolmap
import pytest
import trimesh
from PIL import Image

from setpiece.errors import InputError
from setpiece.ingest.sequences import numbered
from setpiece.options import Options
from setpiece.pipeline import solver, solver_process
from setpiece.pipeline.running import reconstruct
from setpiece.result.reading import read_scene
from training.footage import Take, slides, write_video

SLIDE = 0.2  # pixels; these shots are a quarter of 1080p's width


def take(kind, seed=1, frames=20):
    return Take(kind, seed, frames, 480, 270)


@functools.cache
def pictures(shot):
    return list(shot.pictures())


@pytest.fixture(autouse=True)
def solver_in_this_process(monkeypatch):
    monkeypatch.setattr(solver_process, "_ask", solver.answer)


def solve(folder, frames, *photos, only=("cameras",), **options):
    video = folder / "clip.mp4"
    if not video.exists():
        write_video(video, frames)
    return reconstruct([video, *photos], folder / "result", Options(only=only, quality="draft", **options))


def slide(shot, scene):
    cameras = [(scene.lenses[frame.lens], np.array(frame.world_to_camera)) for frame in scene.shot.frames]
    return np.sqrt(np.nanmean((slides(shot, cameras, scene.shot.parallax) ** 2).sum(axis=2)))


def centre(camera):
    pose = np.array(camera.world_to_camera)
    return -pose[:, 3] @ pose[:, :3]


def set_photos(folder, shot, count):
    (folder / "set").mkdir()
    for number, picture in enumerate(shot.set_photos(count)):
        Image.fromarray(picture).save(folder / "set" / f"{number}.png")
    return folder / "set"


@pytest.mark.parametrize(
    ("kind", "parallax", "zoom"),
    [
        ("walk", True, False),
        ("zoom", False, True),
        pytest.param("walking zoom", True, True, marks=pytest.mark.slow),
        pytest.param("sway", True, False, marks=pytest.mark.slow),
        pytest.param("pan and mover", False, False, marks=pytest.mark.slow),
    ],
)
def test_every_frame_is_solved_and_the_set_does_not_slide(tmp_path, kind, parallax, zoom):
    shot = take(kind, frames=40 if "mover" in kind else 20)
    scene = solve(tmp_path, pictures(shot))
    assert [frame.number for frame in scene.shot.frames] == list(range(1, shot.frames + 1))
    assert (scene.shot.parallax, len(scene.lenses) > 1, scene.cameras) == (parallax, zoom, ())
    assert scene.shot.fps == pytest.approx(24000 / 1001)
    assert slide(shot, scene) < SLIDE
    truth = [shot.camera(frame)[0].fx for frame in range(shot.frames)]
    np.testing.assert_allclose([frame.focal for frame in scene.shot.frames], truth, rtol=0.04)
    model, last = pycolmap.Reconstruction(tmp_path / "result/colmap"), scene.shot.frames[-1]
    pose = model.find_image_with_name(f"{shot.frames - 1:06}.jpg").cam_from_world().matrix()
    np.testing.assert_allclose(pose, last.world_to_camera, atol=1e-9)
    for pattern in (scene.shot.plate, scene.shot.undistort, scene.shot.redistort):
        assert (tmp_path / "result" / numbered(pattern, last.number)).exists()
    assert read_scene(tmp_path / "result") == scene


@pytest.mark.slow
def test_a_sway_before_near_things_is_not_taken_for_a_tripod(tmp_path):
    scene = solve(tmp_path, pictures(shot := take("sway", 4)))
    assert scene.shot.parallax and slide(shot, scene) < SLIDE


def test_a_pan_invents_no_depth_and_keeps_a_locked_lens(tmp_path):
    scene = solve(tmp_path, pictures(take("pan")), only=("cameras", "mesh"), focal=19.5, sensor=25.0, fps=30.0)
    assert (scene.mesh, scene.shot.parallax, scene.shot.fps) == (None, False, 30)
    assert "only turns" in scene.notices[0]
    assert pycolmap.Reconstruction(tmp_path / "result/colmap").num_points3D() == 0
    np.testing.assert_allclose([centre(frame) for frame in scene.shot.frames], [[0, 0, 1.6]] * 20, atol=1e-9)
    assert scene.shot.pinhole.focal * scene.shot.sensor_mm / 480 == pytest.approx(19.5, abs=1e-12)
    up = np.array(scene.shot.frames[0].world_to_camera)[:, 2]
    assert up @ take("pan").camera(0)[1][:, 2] > np.cos(np.radians(1.5))
    assert slide(take("pan"), scene) < SLIDE


@pytest.mark.parametrize("seed", [7, pytest.param(2, marks=pytest.mark.slow)])
def test_a_large_mover_neither_pulls_the_camera_nor_reaches_the_mesh(tmp_path, seed):
    shot = take("mover", seed, 48)
    scene = solve(tmp_path, pictures(shot), only=("cameras", "mesh"))
    assert slide(shot, scene) < SLIDE

    vertices = trimesh.load_mesh(tmp_path / "result/mesh.glb").vertices[:, [0, 2, 1]] * [1, -1, 1]
    eyes = np.array([centre(frame) for frame in scene.shot.frames])
    true_eyes = [pose[:, 3] @ pose[:, :3] for _, pose in map(shot.camera, (0, shot.frames - 1))]
    metres = np.linalg.norm(np.subtract(*true_eyes)) / np.linalg.norm(eyes[0] - eyes[-1])
    near, high = (np.linalg.norm(vertices - eyes.mean(axis=0), axis=1) * metres < 4.4), vertices[:, 2] * metres > 0.5
    assert len(vertices) > 3000
    assert (near & high).mean() < 0.002  # only the mover comes so near


@pytest.mark.parametrize("kind", ["pan", pytest.param("walk", marks=pytest.mark.slow)])
def test_a_plate_and_set_photos_share_a_frame(tmp_path, kind):
    shot = take(kind)
    scene = solve(tmp_path, pictures(shot), set_photos(tmp_path, shot, 5))
    assert (len(scene.cameras), len(scene.shot.frames), scene.shot.parallax) == (5, 20, kind == "walk")
    assert slide(shot, scene) < SLIDE
    first, last, eye = centre(scene.cameras[0]), centre(scene.cameras[-1]), centre(scene.shot.frames[0])
    pose = shot.camera(0)[1]
    true_first, true_last, true_eye = np.array([-2, -6.5, 2]), np.array([2, -7, 1.4]), -pose[:, 3] @ pose[:, :3]
    found = np.linalg.norm([eye - first, eye - last], axis=1) / np.linalg.norm(last - first)
    truth = np.linalg.norm([true_eye - true_first, true_eye - true_last], axis=1) / np.linalg.norm(
        true_last - true_first
    )
    np.testing.assert_allclose(found, truth, atol=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["pan", "walk"])
def test_photos_are_added_to_a_shot_without_moving_it(tmp_path, kind):
    shot = take(kind)
    before = solve(tmp_path, pictures(shot))
    after = solve(tmp_path, (), set_photos(tmp_path, shot, 5), cameras=tmp_path / "result")
    assert len(after.cameras) == 5
    assert max(camera.error_px for camera in after.cameras) < 0.5
    assert (after.shot.parallax, after.shot.pinhole) == (before.shot.parallax, before.shot.pinhole)
    poses = [[frame.world_to_camera for frame in scene.shot.frames] for scene in (before, after)]
    np.testing.assert_allclose(*poses, atol=1e-12)


@pytest.mark.parametrize("kind", ["pan", pytest.param("walk", marks=pytest.mark.slow)])
def test_frames_beyond_a_cut_and_a_black_frame_are_named(tmp_path, kind):
    frames = [*pictures(take(kind)), *pictures(take("zoom", 8, 4))]
    frames[9] = np.zeros_like(frames[9])
    scene = solve(tmp_path, frames)
    assert [lost.name for lost in scene.left_out] == ["Frame 10", "Frames 21 to 24"]
    assert len(list((tmp_path / "result/shot").glob("plate.*"))) == 24


def test_a_mask_hides_what_is_stuck_to_the_lens(tmp_path):
    frames, mask = [picture.copy() for picture in pictures(take("pan"))], np.full((270, 480), 255, np.uint8)
    for frame in frames:
        frame[:, :290] = pictures(take("pan"))[0][::-1, :290]
    mask[:, :290] = 0
    (tmp_path / "masks").mkdir()
    Image.fromarray(mask).save(tmp_path / "masks/matte.png")
    first, *_, last = (
        np.array(f.world_to_camera) for f in solve(tmp_path, frames, masks=tmp_path / "masks").shot.frames
    )
    truth = take("pan").camera(0)[1][2, :3] @ take("pan").camera(19)[1][2, :3]
    assert np.degrees(np.arccos(first[2, :3] @ last[2, :3])) == pytest.approx(np.degrees(np.arccos(truth)), abs=2)


def test_a_locked_off_shot_says_that_its_lens_is_a_guess(tmp_path):
    scene = solve(tmp_path, pictures(take("pan"))[:1] * 6)
    assert (len(scene.shot.frames), scene.shot.parallax) == (6, False)
    assert "focal length is a guess" in scene.notices[0]


@pytest.mark.parametrize(("count", "cause"), [(1, "only one frame"), (5, "Too little in the footage")])
def test_footage_that_cannot_be_solved_is_refused(tmp_path, count, cause):
    with pytest.raises(InputError, match=cause):
        solve(tmp_path, [np.full((96, 128, 3), 90, np.uint8)] * count)
    assert not (tmp_path / "result").exists()


def test_noise_is_refused(tmp_path):
    with pytest.raises(InputError, match="Too little in the footage"):
        solve(tmp_path, np.random.default_rng(0).integers(0, 255, (5, 270, 480, 3), np.uint8))
