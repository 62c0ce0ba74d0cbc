"""Results and .blend files that commit 52ac272 wrote."""

import bpy
import pytest
import released
from bl_ext.user_default.setpiece.addon import api
from bl_ext.user_default.setpiece.addon.scene.imports import plates, result_of, roots


@pytest.fixture
def old(tmp_path):
    return released.unpack(tmp_path)


def assert_whole(root, result):
    assert result_of(root) == result and len(api.parts(root, "CAMERA")) == (1 if result.name == "shot" else 4)
    for background in plates(root):
        assert bpy.data.images.load(background.image.filepath).size[0] >= 160
    if result.name == "shot":
        assert api.camera_of(root).setpiece.frames[:] == (1, 6) and api.camera_of(root).animation_data.action
    if result.name == "photos":
        assert len(api.parts(root, "MESH")[0].data.polygons) == 299 and api.parts(root, "SPLATS")
    assert (api.export(root, result.parent, ["colmap", "plates"]) / "colmap").is_dir()


@pytest.mark.parametrize("name", ["photos", "shot", "batch/corner"])
def test_a_result_imports(name, old):
    assert_whole(api.import_result(old / name), old / name)


@pytest.mark.skipif(bpy.app.version < (4, 5, 0), reason="Blender 4.5 saved them.")
@pytest.mark.parametrize(
    ("blend", "name"), [("photos", "photos"), ("shot", "shot"), ("batch/corner/corner", "batch/corner")]
)
def test_a_blend_opens(blend, name, old):
    bpy.ops.wm.open_mainfile(filepath=str(old / f"{blend}.blend"))
    (root,) = roots(bpy.context.scene)
    assert_whole(root, old / name)
