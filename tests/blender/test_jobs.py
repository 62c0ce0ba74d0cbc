import json
import os
from pathlib import Path

import bpy
import numpy as np
import pytest
from bl_ext.user_default.setpiece.addon import api
from bl_ext.user_default.setpiece.addon.engine import jobs
from bl_ext.user_default.setpiece.addon.engine.process import clean_environment
from bl_ext.user_default.setpiece.addon.scene.imports import current_root, parts, photos_of, result_of, roots
from bl_ext.user_default.setpiece.addon.ui import overlay, photo_list
from bl_ext.user_default.setpiece.addon.ui.job_operators import why_not_reconstruct
from scripted import tick_until


@pytest.fixture(autouse=True)
def photos(scene, tmp_path):
    folder = tmp_path / "-my [photos] é"
    folder.mkdir()
    for name in ("00.jpg", "01.jpg", "02.jpg", "blurred.jpg"):
        (folder / name).touch()
    bpy.ops.setpiece.add_folder(directory=str(folder))
    scene.setpiece.results = str(tmp_path / "results")
    return folder


def click(scene):
    return api.start_reconstruction(photo_list.paths_of(scene), results=scene.setpiece.results)


def test_a_script_gets_a_finished_import(scene, engine, result, photos):
    engine.will(("print", "a library's chatter"), ("solve", result), ("write", result))
    scene.setpiece.triangles = 5000
    bpy.ops.setpiece.reconstruct(quality="draft", only={"mesh"})
    arguments = engine.call["arguments"]
    assert {"--quality=draft", "--only=cameras,mesh", "--triangles=5000", "--tethered"} <= set(arguments)
    assert engine.inputs == sorted(photos.iterdir())
    assert result_of(current_root(scene)) == Path(scene.setpiece.results, f"{photos.name}-001")
    assert [photo.state for photo in scene.setpiece.photos] == ["PLACED"] * 3 + ["LEFT_OUT"]
    assert scene.setpiece.photos[1].error == pytest.approx(0.35)


def test_a_second_run_reuses_the_first_and_leaves_it(scene, engine, result):
    engine.will(("write", result))
    bpy.ops.setpiece.reconstruct()
    first = current_root(scene)
    first.location = (1, 2, 3)
    bpy.ops.setpiece.add_box()
    parts(first, "BOX")[0].location, parts(first, "BOX")[0].scale = (0.5, 0, 0), (1, 2, 3)
    bpy.context.view_layer.update()
    bpy.ops.setpiece.mesh_box()
    arguments, second = engine.call["arguments"], current_root(scene)
    assert f"--reuse={result_of(first)}" in arguments
    assert np.allclose(np.float64(arguments[arguments.index("--box") + 1 :][:9]), (0.5, 0, 0, 2, 4, 6, 0, 0, 0))
    assert len(roots(scene)) == 2 and result_of(second) != result_of(first) and second.location == first.location


def test_a_new_frame_in_metres_is_not_scaled_as_the_earlier_import_was(scene, engine, result, tmp_path):
    engine.will(("write", result))
    bpy.ops.setpiece.reconstruct()
    current_root(scene).scale *= 3
    measured = json.loads((result / "scene.json").read_text()) | {"scale": "markers"}
    measured["cameras"][0]["world_to_camera"][0][3] += 1
    (result / "scene.json").write_text(json.dumps(measured))
    bpy.ops.setpiece.save_markers(filepath=str(tmp_path / "sheet.pdf"))
    scene.setpiece.marker_size = 0.06
    bpy.ops.setpiece.reconstruct()
    assert "--marker-size=0.06" in engine.call["arguments"] and (tmp_path / "sheet.pdf").read_bytes()[:4] == b"%PDF"
    assert current_root(scene).scale.x == 1 and api.has_real_scale(current_root(scene))


def test_the_solve_shows_at_once_and_cancel_leaves_nothing(scene, engine, result):
    progress = {"event": "progress", "stage": "Meshing", "fraction": 0.5, "overall": 0.7, "seconds_left": 30}
    engine.will(("solve", result), ("say", progress), ("wait for stdin", None))
    job = click(scene)
    tick_until(job, lambda: job.progress.stage == "Meshing")
    assert overlay.shown.lines.shape == (48, 3) and not scene.objects and 20 < job.seconds_left() <= 30
    assert scene.setpiece.photos[0].state == "PLACED" and not bpy.ops.setpiece.reconstruct.poll()
    bpy.ops.setpiece.cancel()
    job.wait()
    assert not (job.failure or overlay.shown or scene.objects or any(Path(scene.setpiece.results).iterdir()))


def test_the_next_job_takes_up_a_failed_ones_folder(scene, engine, result):
    engine.will(("write", result / "plates"), ("exit", 1))
    click(scene).wait()
    engine.will(("write", result))
    click(scene).wait()
    (folder,) = Path(scene.setpiece.results).iterdir()
    assert folder == result_of(current_root(scene)) and (folder / "00.jpg").exists()


def test_an_engine_that_ignores_cancel_is_killed(scene, engine):
    engine.will(("print", "up"), ("sleep", 600))
    job = click(scene)
    tick_until(job, lambda: job.output)
    job.cancel()
    tick_until(job, lambda: not job.running)
    assert job.cancelled and not job.failure


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([("say", {"event": "failed", "text": "The photos share nothing."}), ("exit", 2)], "The photos share nothing."),
        ([("exit", "MemoryError: too much")], "stopped unexpectedly.*MemoryError: too much"),
        ([], "not a Setpiece result"),
    ],
)
def test_a_failure_is_told_and_touches_nothing(scene, engine, steps, message):
    engine.will(*steps)
    with pytest.raises(RuntimeError, match=message):
        bpy.ops.setpiece.reconstruct()
    assert jobs.latest.failure and not scene.objects and not bpy.data.collections


def test_the_import_waits_for_object_mode(scene, engine, result):
    engine.will(("write", result))
    bpy.ops.mesh.primitive_cube_add(enter_editmode=True)
    job = click(scene)
    tick_until(job, lambda: "Object Mode" in job.progress.stage)
    assert not roots(scene)
    bpy.ops.object.mode_set(mode="OBJECT")
    job.tick()
    assert roots(scene)


def test_results_go_beside_the_blend_and_never_nowhere(scene, engine, result, tmp_path):
    engine.will(("write", result))
    scene.setpiece.results = ""
    assert why_not_reconstruct(bpy.context, 4).startswith("Save this file first")
    with pytest.raises(RuntimeError, match="Save this file first"):
        bpy.ops.setpiece.reconstruct()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.setpiece.reconstruct(inputs=[{"name": str(result / "plates")}])
    assert result_of(current_root(scene)) == tmp_path / "setpiece" / "plates-001"


def test_an_import_names_no_home_folder_and_still_knows_its_photos(scene, engine, result, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    engine.will(("write", result))
    photos = sorted((result / "plates").iterdir())
    root = api.reconstruct(photos, api.Options(masks=result), results=tmp_path / "results")
    assert photos_of(root) == photos and tmp_path.name not in root.setpiece.inputs + root.setpiece.solved_with


def test_a_missing_shared_engine_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("SETPIECE_ENGINE", str(tmp_path / "gone"))
    with pytest.raises(RuntimeError, match=r"shared engine.*gone"):
        bpy.ops.setpiece.reconstruct()


def test_blenders_environment_stays_in_blender(engine, monkeypatch):
    leaks = ("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
    for name in (*leaks, "CUDA_VISIBLE_DEVICES"):
        monkeypatch.setenv(name, "blender")
    engine.will(("print", "No problems found."))
    bpy.ops.setpiece.check_engine()
    assert jobs.latest.output == ["No problems found."]
    assert engine.call["variables"].keys() & {*leaks, "CUDA_VISIBLE_DEVICES"} == {"CUDA_VISIBLE_DEVICES"}
    path = os.pathsep.join(["/apps/blender/blender.shared", "/usr/bin"])
    assert clean_environment({"PATH": path}, "/apps/blender/blender") == {"PATH": "/usr/bin"}
