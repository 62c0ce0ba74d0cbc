"""What users do to Blender while a job runs."""

import os
import subprocess
import sys
from pathlib import Path

import bpy
import extension
import pytest
from bl_ext.user_default.setpiece.addon import api
from bl_ext.user_default.setpiece.addon.engine import jobs
from bl_ext.user_default.setpiece.addon.scene import paths
from bl_ext.user_default.setpiece.addon.scene.imports import result_of, roots
from bl_ext.user_default.setpiece.addon.ui import overlay
from scripted import tick_until


def open_another_file():
    bpy.ops.wm.open_mainfile(filepath=bpy.data.filepath)


def cancel():
    bpy.ops.setpiece.cancel()


def disable_the_add_on():
    extension.disable()
    extension.enable()


@pytest.fixture(autouse=True)
def saved(scene, tmp_path):
    bpy.ops.mesh.primitive_cube_add()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))


@pytest.mark.parametrize("fault", [open_another_file, disable_the_add_on, cancel])
def test_the_job_ends_and_the_next_takes_up_its_folder(engine, result, tmp_path, fault):
    engine.will(("write", result / "plates"), ("solve", result), ("wait for stdin", None))
    job = api.start_reconstruction([result / "plates"])
    tick_until(job, lambda: overlay.shown)
    fault()
    job.wait()
    assert job.cancelled and not overlay.shown and bpy.data.objects.keys() == ["Cube"]
    with pytest.raises(ProcessLookupError):
        os.kill(engine.call["process"], 0)
    engine.will(("write", result))
    assert (result_of(api.reconstruct([result / "plates"])) / "00.jpg").exists()
    assert len(list((tmp_path / "setpiece").iterdir())) == 1


def test_undo_during_a_job_may_remove_the_earlier_import(engine, result):
    engine.will(("solve", result), ("write", result))
    bpy.ops.ed.undo_push()
    api.reconstruct([result / "plates"]).location.x = 5
    bpy.ops.ed.undo_push()
    job = api.start_reconstruction([result / "plates"])
    job.tick()
    bpy.ops.ed.undo()
    assert bpy.data.objects.keys() == ["Cube"]
    job.finish()
    (root,) = roots(bpy.context.scene)
    assert root.location.x == 5 and "Cube" in bpy.context.scene.objects


def test_a_folder_is_another_blenders_until_that_one_dies(tmp_path):
    code = f"""import extension; extension.enable()
from {extension.MODULE}.addon.scene import paths
claim = paths.claim_folder(paths.Path({str(tmp_path)!r}), "yard")
print("claimed", flush=True); input()"""
    variables = os.environ | {"TMPDIR": str(tmp_path)}  # a killed Blender cannot tidy up
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parent, env=variables, **pipes) as other:
        assert any(b"claimed" in line for line in other.stdout)
        beside = paths.claim_folder(tmp_path, "yard")
        other.kill()
    after = paths.claim_folder(tmp_path, "yard")
    assert (beside.folder.name, after.folder.name) == ("yard-002", "yard-001")
    beside.release(), after.release()


@pytest.mark.slow
def test_the_real_engine_goes_on_after_the_last_finished_stage(sample_photos, tmp_path, monkeypatch):
    monkeypatch.setenv("SETPIECE_ENGINE", os.environ.get("SETPIECE_TEST_ENGINE", sys.executable))
    photos, options = sorted(sample_photos.iterdir())[3:6], api.Options(quality="draft", only=("mesh",))
    job = api.start_reconstruction(photos, options)
    tick_until(job, lambda: overlay.shown, seconds=300)
    disable_the_add_on()
    assert job.cancelled and not jobs.running()
    stages = (result_of(api.reconstruct(photos, options)) / "scene.json").read_text().partition('"seconds"')[2]
    assert '"mesh"' in stages and '"solve"' not in stages
