import os
import sys

import bpy
import numpy as np
import pytest
from bl_ext.user_default.setpiece.addon.scene.imports import current_root, parts
from PIL import Image
from reference import psnr, render_scene


@pytest.mark.slow
def test_the_real_engine_matches_the_photo_and_remeshes_a_box(scene, sample_photos, tmp_path, monkeypatch):
    monkeypatch.setenv("SETPIECE_ENGINE", os.environ.get("SETPIECE_TEST_ENGINE", sys.executable))
    bpy.ops.setpiece.add_folder(directory=str(sample_photos))
    bpy.ops.setpiece.reconstruct(quality="draft", results=str(tmp_path))
    assert all(photo.state == "PLACED" and 0 < photo.error < 1 for photo in scene.setpiece.photos)
    bpy.ops.setpiece.look_through(camera="05.jpg")
    scene.render.resolution_percentage = 25
    switches = current_root(scene).setpiece
    for mesh in (True, False):
        switches.show_mesh, switches.show_splats = mesh, not mesh
        picture = render_scene(tmp_path / "render.png", samples=8)
        plate = Image.open(bpy.data.images["05.jpg"].filepath).resize(picture.shape[1::-1])
        covered = picture.max(-1) > 0.02
        assert covered.mean() > 0.6 and psnr(picture[covered], np.asarray(plate)[covered] / 255) > 20

    bpy.ops.setpiece.add_box()
    first, scene.setpiece.quality, scene.setpiece.results = current_root(scene), "draft", str(tmp_path)
    first.location, box = (5, 0, 0), parts(first, "BOX")[0]
    box.scale, box.rotation_euler.z = box.scale * 0.6, 0.5
    bpy.context.view_layer.update()
    bpy.ops.setpiece.mesh_box()
    bpy.context.view_layer.update()
    second = current_root(scene)
    assert [c.matrix_world for c in parts(second, "CAMERA")] == [c.matrix_world for c in parts(first, "CAMERA")]
    (mesh,) = parts(second, "MESH")
    to_box = box.matrix_world.inverted() @ mesh.matrix_world
    assert 0.9 < np.abs([to_box @ vertex.co for vertex in mesh.data.vertices]).max() < 1.1
