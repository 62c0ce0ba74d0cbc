import shutil
import subprocess
from dataclasses import replace

import filelock
import numpy as np
import pycolmap
import pytest
import trimesh
from PIL import Image
from tiny_jobs import command, write_photos, write_strangers

from setpiece.cli.main import main
from setpiece.cli.terminal import Terminal
from setpiece.events import Failed, Finished, Progress, Solved
from setpiece.options import Options
from setpiece.process.lines import from_line
from setpiece.result.reading import read_scene
from setpiece.schema import Frame, Shot

SMALL = ["--splats=3000", "--triangles=3000"]
FILES = ["colmap/images.bin", "colmap/points3D.bin", "plates/000_0.jpg", "mesh.glb", "splats.ply"]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tést 场景 [v2]")
    write_photos(folder)
    (folder / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    return folder


@pytest.fixture(scope="module")
def first(photos, tmp_path_factory):
    result = tmp_path_factory.mktemp("first") / "result"
    run = subprocess.run(command("reconstruct", photos, "-o", result, "--json", *SMALL), capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    return result, [from_line(line) for line in run.stdout.splitlines()]


@pytest.fixture
def result(first, tmp_path):
    return shutil.copytree(first[0], tmp_path / "result")


def reconstruct(*words):
    return main(["reconstruct", *map(str, words)])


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
    assert list(scene.seconds) == ["mesh", "texture"]
    assert scene.mesh.triangles <= 500
    assert scene.splats == before.splats
    assert (result / "splats.ply").exists()


def test_an_edited_mesh_stays_until_a_job_makes_the_mesh_anew(first, result, photos, capsys):
    edited = trimesh.Scene([trimesh.creation.box(), trimesh.creation.icosphere(1)]).export(file_type="glb")
    (result / "mesh.glb").write_bytes(edited)
    assert reconstruct(photos, "-o", result, "--only=cameras") == 0
    assert (result / "mesh.glb").read_bytes() == edited
    assert reconstruct(photos, "-o", result, *SMALL) == 0
    (kept,) = result.glob("kept/*/*")
    assert kept.read_bytes() == edited and f"kept/{kept.parent.name}" in capsys.readouterr().err
    assert contents(result) == contents(first[0])


def test_another_result_lends_its_solve(first, photos, tmp_path):
    assert reconstruct(photos, "-o", tmp_path, "--only=cameras", "--reuse", first[0]) == 0
    assert read_scene(tmp_path).seconds == {}
    assert read_scene(tmp_path).cameras == read_scene(first[0]).cameras


def test_given_cameras_are_kept(first, photos, tmp_path):
    assert reconstruct(photos, "-o", tmp_path, "--quality=draft", "--cameras", first[0] / "colmap") == 0
    for ours, given in zip(read_scene(tmp_path).cameras, read_scene(first[0]).cameras, strict=True):
        np.testing.assert_allclose(ours.world_to_camera, given.world_to_camera, atol=1e-9)


def test_a_job_whose_parent_dies_leaves_the_earlier_result_whole(first, result, photos):
    words = command("reconstruct", photos, "-o", result, "--json", "--tethered", "--quality=high")
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        assert any("Making splats" in line for line in job.stdout)
        job.stdin.close()
        assert job.wait(30) == 1
    assert contents(result) == contents(first[0])
    assert read_scene(result) == read_scene(first[0])
    assert reconstruct(photos, "-o", result, "--only=mesh", "--quality=high") == 0
    assert read_scene(result).seconds == {}


@pytest.mark.parametrize(
    ("prepare", "cause"),
    [
        (lambda folder: folder.rmdir(), "does not exist"),
        (lambda folder: None, "holds no"),
        (lambda folder: (folder / "a.jpg").write_text("words"), "No photo could be read"),
        (write_strangers, "share"),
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
    box, paths = (-1e-5, 2, -3, 1, 1, 1, 0, -90, 0), (tmp_path / "masks", tmp_path / "a b", tmp_path / "-c")
    options = Options("high", ("mesh",), "cpu", "bundled", 700, 900, box, 35.5, 24.9, 23.976, *paths)
    monkeypatch.setattr(
        "setpiece.pipeline.running.reconstruct", lambda inputs, result, given, listen: got.append(given)
    )
    got = []
    assert reconstruct("-o", tmp_path, "--json", *options.arguments(), "--", "-photo.jpg") == 0
    assert got == [options]


@pytest.mark.parametrize(
    "words", [["{}/plates"], ["{}/plates/000_0.jpg"], ["{links}"], ["{photos}", "--masks={}/cache"]]
)
def test_a_results_own_files_are_not_its_input(words, first, result, photos, tmp_path, capsys):
    (links := tmp_path / "links").mkdir()
    (links / "a.jpg").symlink_to(result / "plates/000_0.jpg")
    assert reconstruct(*(word.format(result, links=links, photos=photos) for word in words), "-o", result) == 2
    assert "that this job replaces" in capsys.readouterr().err
    assert contents(result) == contents(first[0])


@pytest.mark.parametrize("name", ["photo.jpg", "result/plates/shot.blend"])
def test_a_blend_goes_nowhere_harmful(name, photos, tmp_path):
    assert reconstruct(photos, "-o", tmp_path / "result", "--blend", tmp_path / name) == 2
    assert not any(tmp_path.iterdir())


def test_the_terminal_tells_of_a_shot_and_of_unchecked_cameras_and_keeps_names_as_text(result, capsys):
    scene = read_scene(result)
    camera = replace(scene.cameras[0], name="a\x1b[2J\n.png", checked=False)
    frames = tuple(Frame(number, "", 0, camera.world_to_camera, 0.1, 100) for number in (1001, 1002))
    shot = Shot("plate", 24000 / 1001, frames, camera.pinhole, (0, 0), "", "sRGB", "", "", True)
    (result / "scene.json").write_text(replace(scene, cameras=(camera,), mesh=None, splats=None, shot=shot).text())
    (result / "report.html").touch()
    Terminal()(Finished(str(result)))
    assert capsys.readouterr().err.splitlines() == [
        r"The photos do not confirm 1 camera: a\x1b[2J\n.png.",
        f"Wrote {result}: a shot of 2 frames (1001 to 1002 at 23.976 fps), 1 camera.",
        f"Open {result / 'report.html'} to check it.",
    ]
