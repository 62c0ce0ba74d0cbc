import shutil
import subprocess
import sys

import filelock
import numpy as np
import pycolmap
import pytest
from PIL import Image

from setpiece import cli
from setpiece.events import Failed, Finished, Progress, Solved, from_line
from setpiece.options import Options
from setpiece.schema import read_scene
from setpiece.warm import corner_photo, corner_views

SMALL = ["--splats=3000", "--triangles=3000"]
FILES = ["colmap/images.bin", "colmap/points3D.bin", "plates/000_0.jpg", "mesh.glb", "splats.ply"]


def command(*words):
    return [sys.executable, "-m", "setpiece", "reconstruct", *map(str, words)]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tést 场景 [v2]")
    for number, view in enumerate(corner_views(4)):
        Image.fromarray(corner_photo(view)[0]).save(folder / f"{number}.png")
    (folder / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    return folder


@pytest.fixture(scope="module")
def first(photos, tmp_path_factory):
    result = tmp_path_factory.mktemp("first") / "result"
    run = subprocess.run(command(photos, "-o", result, "--json", *SMALL), capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    return result, [from_line(line) for line in run.stdout.splitlines()]


@pytest.fixture
def result(first, tmp_path):
    return shutil.copytree(first[0], tmp_path / "result")


def reconstruct(*words):
    return cli.main(["reconstruct", *map(str, words)])


def contents(result):
    return [(result / name).read_bytes() for name in FILES]


def test_a_job_makes_every_file_and_tells_of_its_progress(first):
    result, events = first
    scene, model = read_scene(result), pycolmap.Reconstruction(result / "colmap")
    assert [photo.name for photo in scene.left_out] == ["cut.jpg"]
    assert [camera.name for camera in scene.cameras] == ["0.png", "1.png", "2.png", "3.png"]
    for camera in scene.cameras:
        np.testing.assert_allclose(
            model.find_image_with_name(camera.name).cam_from_world().matrix(), camera.world_to_camera, atol=1e-9
        )
        assert Image.open(result / camera.plate).size == (camera.pinhole.width, camera.pinhole.height)
    assert 1000 < scene.mesh.triangles <= 3000
    assert 1000 < scene.splats.count <= 3000

    overall = [event.overall for event in events if isinstance(event, Progress)]
    assert overall == sorted(overall)
    assert overall[-1] == 1
    assert [event.cameras for event in events if isinstance(event, Solved)] == [scene.cameras]
    assert events[-1] == Finished(str(result))


def test_the_same_input_gives_the_same_bytes(first, photos, tmp_path):
    assert reconstruct(photos, "-o", tmp_path, *SMALL) == 0
    assert contents(tmp_path) == contents(first[0])


def test_a_rerun_does_only_what_changed_and_keeps_the_rest(result, photos):
    before = read_scene(result)
    assert reconstruct(photos, "-o", result, "--only=mesh", "--triangles=500") == 0
    scene = read_scene(result)
    assert list(scene.seconds) == ["mesh"]
    assert scene.mesh.triangles <= 500
    assert scene.splats == before.splats
    assert (result / "splats.ply").exists()


def test_another_result_lends_its_solve(first, photos, tmp_path):
    assert reconstruct(photos, "-o", tmp_path, "--only=cameras", "--reuse", first[0]) == 0
    assert read_scene(tmp_path).seconds == {}
    assert read_scene(tmp_path).cameras == read_scene(first[0]).cameras


def test_given_cameras_are_kept(first, photos, tmp_path):
    assert reconstruct(photos, "-o", tmp_path, "--quality=draft", "--cameras", first[0] / "colmap") == 0
    for ours, given in zip(read_scene(tmp_path).cameras, read_scene(first[0]).cameras, strict=True):
        np.testing.assert_allclose(ours.world_to_camera, given.world_to_camera, atol=1e-9)


def test_a_job_whose_parent_dies_leaves_the_earlier_result_whole(first, result, photos):
    words = command(photos, "-o", result, "--json", "--tethered", "--quality=high")
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        assert any("Making splats" in line for line in job.stdout)
        job.stdin.close()
        assert job.wait(30) == 1
    assert contents(result) == contents(first[0])
    assert read_scene(result) == read_scene(first[0])
    assert reconstruct(photos, "-o", result, "--only=mesh", "--quality=high") == 0
    assert read_scene(result).seconds == {}


def strangers(folder):
    for seed in range(3):
        noise = np.random.default_rng(seed).integers(0, 256, (40, 50, 3), np.uint8)
        Image.fromarray(noise).resize((300, 240), Image.Resampling.BICUBIC).save(folder / f"{seed}.jpg")


@pytest.mark.parametrize(
    ("prepare", "cause"),
    [
        (lambda folder: folder.rmdir(), "does not exist"),
        (lambda folder: None, "holds no JPEG or PNG"),
        (lambda folder: (folder / "a.jpg").write_text("words"), "No photo could be read"),
        (strangers, "share"),
    ],
)
def test_bad_input_gives_one_plain_message_and_leaves_nothing(prepare, cause, tmp_path, capfd):
    (folder := tmp_path / "photos").mkdir()
    prepare(folder)
    assert reconstruct(folder, "-o", tmp_path / "result") == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "result").exists()


@pytest.mark.parametrize("name", ["notes.txt", "mesh.glb", "scene.json"])
def test_a_folder_of_other_things_is_not_touched(name, photos, tmp_path, capsys):
    (tmp_path / name).write_text("{}")
    assert reconstruct(photos, "-o", tmp_path, "--json") == 2
    assert isinstance(from_line(capsys.readouterr().out), Failed)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_two_jobs_do_not_share_a_folder(result, photos, capsys):
    with filelock.FileLock(result / "cache" / "lock"):
        assert reconstruct(photos, "-o", result) == 2
    assert "Another job" in capsys.readouterr().err


@pytest.mark.parametrize("words", [["--only=mesh,spats"], ["--quality=best"], ["--splats=-1"], ["--box", *"111000111"]])
def test_bad_options_are_named(words, photos, tmp_path, capsys):
    assert reconstruct(photos, "-o", tmp_path, *words) == 2
    assert words[0].split("=")[0] in capsys.readouterr().err


def test_options_survive_the_command_line(monkeypatch, tmp_path):
    options = Options(
        "high", ("mesh",), "cpu", 700, 900, (-1e-5, 2, -3, 1, 1, 1, 0, -90, 0), tmp_path / "a b", tmp_path / "-c"
    )
    monkeypatch.setattr("setpiece.pipeline.reconstruct", lambda inputs, result, given, listen: got.append(given))
    got = []
    assert reconstruct("-o", tmp_path, "--json", *options.arguments(), "--", "-photo.jpg") == 0
    assert got == [options]
