"""Results and batches that commit 52ac272 wrote."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
import pytest
import released
from tiny_jobs import contents

import setpiece
from setpiece import Engine, InputError, Options, find_jobs, read_scene, run_batch

CAMERAS = Options(only=("cameras",))
INPUTS = {"photos": "inputs/corner", "shot": "clip.mp4"}


@pytest.fixture
def old(tmp_path):
    return released.unpack(tmp_path)


@pytest.fixture(scope="module")
def engine():
    with Engine() as engine:
        yield engine


def poses(scene):
    return [camera.world_to_camera for camera in (scene.shot.frames if scene.shot else scene.cameras)]


def test_the_archive_is_as_it_was_written_and_its_results_open(old):
    assert hashlib.sha256(released.ARCHIVE.read_bytes()).hexdigest().startswith("6b10f630e5e26075")
    photos, shot = read_scene(old / "photos"), read_scene(old / "shot")
    assert (len(photos.cameras), photos.mesh.triangles, photos.splats.count) == (4, 299, 295)
    assert [frame.number for frame in shot.shot.frames] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("name", INPUTS)
def test_they_serve_as_given_cameras(name, old, engine):
    scene = engine.reconstruct(old / INPUTS[name], old / "new", Options(only=("cameras",), cameras=old / name))
    np.testing.assert_allclose(poses(scene), poses(read_scene(old / name)), atol=1e-6)


@pytest.mark.parametrize(("name", "plate"), [("photos", "plates/000_0.jpg"), ("shot", "shot/plate.0002.jpg")])
def test_a_job_runs_over_them_and_loses_nothing(name, plate, old, engine):
    result, blend = old / name, old / f"{name}.blend"
    shutil.rmtree(result / "cache", ignore_errors=True)
    (mine := (result / plate).with_name("mine.jpg")).write_text("mine")
    with pytest.raises(InputError, match=r"did not write .*mine\.jpg"):
        engine.reconstruct(old / INPUTS[name], result, CAMERAS)
    mine.replace(result / plate)
    before, saved = contents(result), blend.read_bytes()

    scene = engine.reconstruct(old / INPUTS[name], result, CAMERAS, blend=blend)
    assert len(poses(scene)) == {"photos": 4, "shot": 6}[name] and (result / plate).read_bytes() != b"mine"
    after = set(contents(result).values())
    assert {file for file, data in before.items() if data not in after} <= {"scene.json", "report.html"}
    assert "kept/edited-" in scene.notices[-2] and f"{name}.2.blend" in scene.notices[-1]
    assert blend.read_bytes() == saved


def test_a_batch_goes_on_from_theirs_and_mends_it_after_a_power_cut(old):
    def run():
        (outcome,) = run_batch(find_jobs(old / "inputs", only=("cameras",)), old / "batch")
        assert outcome.made == "4 cameras" and outcome.blend.name == "corner.blend"
        return outcome.status

    assert run() == ("skipped" if setpiece.__version__ == "0.1.0" else "done")
    released.unpack(old)
    for file in filter(Path.is_file, old.glob("batch/corner/**/*")):
        if file.name not in ("batch.json", "corner.blend"):
            file.write_bytes(b"")
    assert run() == "done" and all(contents(old / "batch/corner").values())
