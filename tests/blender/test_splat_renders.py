import bpy
import numpy as np
import pytest
import synthetic
from bl_ext.user_default.setpiece.addon.scene.imports import current_root, parts
from bl_ext.user_default.setpiece.addon.scene.viewport import spaces
from mathutils import Euler, Matrix
from reference import psnr, render_scene, render_table

COUNT = 400
PLACEMENT = Matrix.LocRotScale((3, -2, 1), Euler((0.5, -0.8, 2.0)), (2.5, 2.5, 2.5))


@pytest.fixture
def root(scene, tmp_path):
    folder = synthetic.write_result(tmp_path / "yard", cells=0, splats=COUNT, degree=3)
    bpy.ops.setpiece.import_result(directory=str(folder))
    bpy.ops.setpiece.look_through()
    root = current_root(scene)
    root.matrix_world = PLACEMENT
    return root


def agreement(picture, camera):
    """Over the opaque pixels: where splats fade into black, blending in linear light is brighter."""
    expected, alpha = render_table(synthetic.splat_table(COUNT, 3), synthetic.camera(camera))
    assert (alpha > 0.98).mean() > 0.15
    return psnr(picture[alpha > 0.98], expected[alpha > 0.98])


@pytest.mark.parametrize("camera", [0, 1])
def test_cycles_draws_what_3dgs_draws_under_a_moved_root(root, tmp_path, camera):
    bpy.ops.setpiece.look_through(step=camera)
    assert agreement(render_scene(tmp_path / "cycles.png", samples=32), camera) > 32


@pytest.mark.slow
def test_eevee_draws_what_3dgs_draws_under_a_moved_root(root, tmp_path):
    assert agreement(render_scene(tmp_path / "eevee.png", "BLENDER_EEVEE", samples=32), 0) > 31


def test_the_harmonics_matter_to_these_tests():
    full, alpha = render_table(synthetic.splat_table(COUNT, 3), synthetic.camera(0))
    plain, _ = render_table(synthetic.splat_table(COUNT, 0), synthetic.camera(0))
    assert psnr(full[alpha > 0.98], plain[alpha > 0.98]) < 25


def test_an_orthographic_camera_sees_them(root, scene, tmp_path):
    scene.camera.data.type = "ORTHO"
    assert (render_scene(tmp_path / "flat.png", samples=4).max(-1) > 0.2).mean() > 0.3


def test_the_viewport_needs_no_camera(root, scene):
    scene.camera = None
    corners = np.array(parts(root, "SPLATS")[0].evaluated_get(bpy.context.evaluated_depsgraph_get()).bound_box)
    assert (np.abs(np.ptp(corners, axis=0)[:2] - 2.4) < 0.6).all()


def test_showing_splats_takes_the_studio_light_off_a_solid_view(scene, result, tmp_path):
    (view,) = spaces([bpy.context.screen])
    bpy.ops.setpiece.import_result(directory=str(result))
    settings = current_root(scene).setpiece
    settings.show_splats, settings.show_mesh = False, True
    assert (view.shading.type, view.shading.light) == ("SOLID", "STUDIO")
    settings.show_splats = True
    assert (view.shading.light, view.shading.color_type) == ("FLAT", "TEXTURE")

    view.shading.light = "STUDIO"
    bpy.ops.setpiece.import_result(directory=str(synthetic.write_result(tmp_path / "splats", cells=0)))
    assert view.shading.light == "FLAT"
