import os
import sys

import bpy
import numpy as np
import pytest
from bl_ext.user_default.setpiece.addon.scene.imports import current_root
from PIL import Image
from reference import psnr, render_scene


@pytest.mark.slow
def test_the_real_engines_mesh_and_splats_look_like_the_photo(scene, sample_photos, tmp_path, monkeypatch):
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
