"""What the panel's inputs and options become on the engine's command line."""

import json
import shutil
from functools import partial
from pathlib import Path

import bpy
import numpy as np
import pytest
from bl_ext.user_default.setpiece.addon import api
from bl_ext.user_default.setpiece.addon.engine import models
from bl_ext.user_default.setpiece.addon.engine.environment import preferences
from bl_ext.user_default.setpiece.addon.scene.imports import current_root, result_of
from bl_ext.user_default.setpiece.backend.setpiece.pretrained.catalogue import CATALOGUE
from PIL import Image


@pytest.fixture(autouse=True)
def saved(scene, tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))


def test_a_sequence_beside_photos_with_a_locked_lens(scene, engine, shot, tmp_path):
    engine.will(("write", shot))
    (tmp_path / "clip.MOV").touch()
    bpy.ops.setpiece.add_folder(directory="//walk/plates")
    bpy.ops.setpiece.add_photos(directory="//", files=[{"name": "clip.MOV"}])
    assert scene.setpiece.photos[0].name == "clip.MOV"
    bpy.ops.setpiece.add_shot(filepath="//walk/shot/plate.1003.png")
    settings = scene.setpiece
    settings.focal, settings.sensor, settings.fps, settings.masks, settings.model = 35, 24.89, 23.976, "//m", "bundled"
    bpy.ops.setpiece.reconstruct()
    assert engine.inputs == [shot / "shot/plate.####.png", shot / "plates/00.jpg", shot / "plates/01.jpg"]
    options = {"--focal=35.0", "--sensor=24.89", "--fps=23.976", f"--masks={tmp_path / 'm'}", "--model=bundled"}
    assert options <= set(engine.call["arguments"])
    assert [photo.state for photo in settings.photos] == ["PLACED"] * 3 and current_root(scene).name == "plate-001"


def test_a_lone_picture_is_no_shot(result):
    shutil.copy(result / "plates/00.jpg", result / "still7.jpg")
    with pytest.raises(RuntimeError, match=r"still7\.jpg is neither"):
        bpy.ops.setpiece.add_shot(filepath=str(result / "still7.jpg"))


def test_a_path_from_the_blend_needs_a_saved_file():
    bpy.ops.wm.read_homefile(use_empty=True)
    with pytest.raises(api.InputError, match="Save this file first"):
        api.import_result("//yard")


def test_packed_generated_and_painted_images(scene, engine, result, tmp_path):
    engine.will(("write", result))
    shutil.copytree(result / "plates", tmp_path / "refs")
    packed, painted = (bpy.data.images.load(str(tmp_path / f"refs/0{n}.jpg")) for n in (0, 1))
    packed.pack()
    painted.pixels[:4] = (1, 0, 0, 1)
    generated = bpy.data.images.new("../odd: name", 8, 6)
    generated.generated_color = (0, 0, 1, 1)
    shutil.rmtree(tmp_path / "refs")
    for image in (packed, painted, generated, packed):
        bpy.ops.object.empty_add(type="IMAGE")
        bpy.context.object.data = image
        bpy.ops.setpiece.add_references()
    bpy.ops.setpiece.reconstruct()
    first, second, third = engine.inputs
    assert first.read_bytes() == (result / "plates/00.jpg").read_bytes() and third.parent == first.parent
    assert Image.open(second).getpixel((0, 95))[:3] == (255, 0, 0) and Image.open(third).getpixel((0, 0))[2] == 255
    assert painted.is_dirty and generated.source == "GENERATED" and scene.setpiece.photos[0].state == "PLACED"
    bpy.data.images.remove(generated)
    with pytest.raises(RuntimeError, match="has been deleted"):
        bpy.ops.setpiece.reconstruct()


def test_added_photos_keep_the_cameras_and_the_layout(scene, engine, result):
    engine.will(("write", result))
    photos = sorted((result / "plates").iterdir())
    first = api.reconstruct(photos[:2])
    api.set_scale(first, (0, 0, 0), (1, 0, 0), 3)
    job = api.start_reconstruction(photos[2:], add=True)
    api.set_origin(first, (1, 2, 3))  # while the job runs
    job.finish()
    second = current_root(scene)
    assert engine.inputs == photos and f"--cameras={result_of(first)}" in engine.call["arguments"]
    assert second != first and api.has_real_scale(second) and np.allclose(second.matrix_world, first.matrix_world)
    api.reconstruct(photos, api.Options(quality="high"))
    assert f"--cameras={result_of(second)}" in engine.call["arguments"]


def test_a_new_solve_is_of_arbitrary_scale_and_marks_unchecked_cameras(scene, engine, result):
    engine.will(("write", result))
    bpy.ops.setpiece.add_folder(directory=str(result / "plates"))
    bpy.ops.setpiece.reconstruct()
    api.set_camera_height(current_root(scene), 2)
    solved = json.loads((result / "scene.json").read_text())
    solved["cameras"][1]["checked"] = False
    solved["cameras"][1]["world_to_camera"][0][3] += 1
    (result / "scene.json").write_text(json.dumps(solved))
    bpy.ops.setpiece.reconstruct(focal=50)
    assert not api.has_real_scale(current_root(scene))
    assert [camera.setpiece.checked for camera in api.parts(current_root(scene), "CAMERA")] == [True, False, True]
    assert [photo.state for photo in scene.setpiece.photos] == ["PLACED", "UNCHECKED", "PLACED"]


def test_models_use_the_preferences_folder_and_need_online_access(engine, tmp_path, request):
    small = CATALOGUE["da3-small"]
    with (tmp_path / small.path.name).open("wb") as file:
        file.truncate(small.size)
    engine.will()
    with pytest.raises(RuntimeError, match=r"137 MB, Apache-2\.0.*Allow Online Access"):
        bpy.ops.setpiece.download_model(model="da3-small")
    system = bpy.context.preferences.system
    for owner, name, value in ((preferences(), "models", str(tmp_path)), (system, "use_online_access", True)):
        request.addfinalizer(partial(setattr, owner, name, getattr(owner, name)))
        setattr(owner, name, value)
    assert models.installed() == [small] and not small.installed
    for action in ("download", "remove"):
        getattr(bpy.ops.setpiece, f"{action}_model")(model="da3-base")
        assert engine.call["arguments"][:3] == ["models", action, "da3-base"]
        assert Path(engine.call["variables"]["SETPIECE_MODELS"]) == tmp_path


def test_a_missing_report_is_told(result):
    api.import_result(result)
    with pytest.raises(RuntimeError, match=r"report\.html"):
        bpy.ops.setpiece.open_report()
