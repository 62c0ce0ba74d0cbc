import bpy
import numpy as np
import pytest
import synthetic
from bl_ext.user_default.setpiece.addon.scene.box import box_option
from bl_ext.user_default.setpiece.addon.scene.imports import current_root, parts
from plyfile import PlyData
from reference import render_scene


@pytest.fixture
def root(scene, result):
    """With a box over the half of the floor where x > 0."""
    bpy.ops.setpiece.import_result(directory=str(result))
    root = current_root(scene)
    root.location, root.rotation_euler, root.scale = (1, 2, 3), (0.1, 0.2, 0.3), (2, 2, 2)
    bpy.ops.setpiece.add_box()
    box = parts(root, "BOX")[0]
    box.location, box.scale, box.rotation_euler.z, box.empty_display_size = (1, 0, 0), (4, 2.02, 1), np.pi / 2, 0.5
    bpy.context.view_layer.update()
    return root


@pytest.mark.parametrize("shown", ["mesh", "splats"])
def test_the_box_crops_and_gives_back(root, tmp_path, shown):
    root.setpiece.show_mesh, root.setpiece.show_splats = shown == "mesh", shown == "splats"
    bpy.ops.setpiece.look_through()
    x, y = synthetic.project(synthetic.camera(0), np.array([(-0.7, 0, 0), (0.6, 0, 0)])).astype(int).T

    def lit():
        return list(render_scene(tmp_path / "crop.png", samples=4)[y, x].max(1) > 0.2)

    assert lit() == [False, True]
    root.setpiece.crop = False
    assert lit() == [True, True]
    root.setpiece.crop = True
    bpy.ops.setpiece.remove_box()
    assert lit() == [True, True] and not parts(root, "BOX")


def test_an_export_is_cropped(root, tmp_path):
    bpy.ops.setpiece.export_ply(filepath=str(tmp_path / "out.ply"))
    assert PlyData.read(tmp_path / "out.ply")["vertex"].count == (synthetic.splat_table(500).x[:480] > -0.01).sum()


def test_the_engine_gets_the_box_in_the_results_frame(root):
    assert np.allclose(box_option(root, parts(root, "BOX")[0]), (1, 0, 0, 4, 2.02, 1, 0, 0, 90), atol=1e-4)
