import json
import shutil
from pathlib import Path

import bpy
import extension
import numpy as np
import pytest
import synthetic
from bl_ext.user_default.setpiece.addon.scene.imports import current_root, parts, result_of
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector
from reference import render_scene


def bring_in(folder):
    bpy.ops.setpiece.import_result(directory=str(folder))
    bpy.context.view_layer.update()
    return current_root(bpy.context.scene)


def data_blocks():
    return {
        (kind, block.name)
        for kind in ("objects", "meshes", "images", "collections")
        for block in getattr(bpy.data, kind)
    }


def test_points_land_where_the_plate_has_them(scene, result):
    bring_in(result)
    points = np.random.default_rng(0).uniform(-1, 1, (50, 3))
    for camera in json.loads((result / "scene.json").read_text())["cameras"]:
        bpy.ops.setpiece.look_through(camera=camera["name"])
        seen = np.array([world_to_camera_view(scene, scene.camera, Vector(point))[:2] for point in points])
        pixels = (seen * [1, -1] + [0, 1]) * [scene.render.resolution_x, scene.render.resolution_y]
        assert np.abs(pixels - synthetic.project(camera, points)).max() < 0.001
        assert tuple(scene.camera.data.background_images[0].image.size) == tuple(camera["pinhole"].values())[:2]


def test_each_side_of_a_wide_photo_is_a_camera_with_its_plate(scene, result, tmp_path):
    data = json.loads((result / "scene.json").read_text())
    side = data["cameras"].pop() | {"name": "00.jpg left"}
    data["cameras"][0]["sides"] = [side]
    (shutil.copytree(result, tmp_path / "wide") / "scene.json").write_text(json.dumps(data | {"format": 2}))
    assert len(parts(bring_in(tmp_path / "wide"), "CAMERA")) == 3
    bpy.ops.setpiece.look_through(camera="00.jpg left")
    x, y, _ = world_to_camera_view(scene, scene.camera, Vector((0.3, 0.2, 0)))
    pixel = x * scene.render.resolution_x, (1 - y) * scene.render.resolution_y
    assert pixel == pytest.approx(synthetic.project(side, np.array([[0.3, 0.2, 0]]))[0], abs=0.001)
    assert Path(scene.camera.data.background_images[0].image.filepath).name == Path(side["plate"]).name


def test_one_collection_under_one_root(scene, result):
    root = bring_in(result)
    (collection,) = scene.collection.children
    assert set(collection.objects) == {root, *root.children} == set(scene.objects)
    assert sorted(obj.setpiece.role for obj in root.children) == ["CAMERA"] * 3 + ["MESH", "SHELL", "SPLATS"]
    assert len(parts(root, "SHELL")[0].data.attributes["position"].data) == 20


def test_the_mesh_is_welded_and_faces_up(result):
    mesh = parts(bring_in(result), "MESH")[0].data
    assert (len(mesh.vertices), len(mesh.polygons)) == (81, 128)
    assert not mesh.validate()
    assert all(polygon.normal.z > 0.99 for polygon in mesh.polygons)
    assert [face.value for face in mesh.attributes["inferred"].data] == [face.center.x > 0 for face in mesh.polygons]


def test_the_scene_stays_as_it_was(result):
    bpy.ops.wm.read_homefile()
    scene, cube = bpy.context.scene, bpy.data.objects["Cube"]

    def state():
        render = scene.render
        return scene.camera, render.resolution_x, render.engine, scene.view_settings.view_transform, cube.select_get()

    before, bounces = state(), scene.cycles.transparent_max_bounces
    root = bring_in(result)
    assert state() == before and bpy.context.active_object == cube
    assert ("transparent bounces" in root.setpiece.notes) == (scene.cycles.transparent_max_bounces != bounces)


def test_a_second_import_leaves_the_first(scene, result):
    first, second = bring_in(result), bring_in(result)
    assert first != second and len(first.children) == len(second.children) == 6
    bpy.ops.setpiece.choose_import(root=first.name)
    assert current_root(scene) == first


def test_one_undo_removes_it_all(result):
    bpy.ops.ed.undo_push()
    before = data_blocks()
    bpy.ops.setpiece.import_result("EXEC_DEFAULT", True, directory=str(result))
    assert data_blocks() != before
    bpy.ops.ed.undo()
    assert data_blocks() == before


@pytest.mark.parametrize(
    ("name", "message"), [("scene.json", "damaged"), ("mesh.glb", "damaged"), ("splats.ply", "cut short")]
)
def test_a_damaged_result_adds_nothing(result, name, message):
    before, data = data_blocks(), (result / name).read_bytes()
    (result / name).write_bytes(data[: len(data) // 2])
    with pytest.raises(RuntimeError, match=f"{name}.*{message}"):
        bring_in(result)
    assert data_blocks() == before


def test_a_lost_plate_is_reported(result):
    (result / "plates/01.jpg").unlink()
    assert "plates/01.jpg" in bring_in(result).setpiece.notes


def test_next_and_previous_go_round(scene, result):
    bring_in(result)
    seen = []
    for step in (0, 1, 1, 1, -1):
        bpy.ops.setpiece.look_through(step=step)
        seen.append(scene.camera.name)
    assert seen == ["00.jpg", "01.jpg", "02.jpg", "00.jpg", "02.jpg"]


def test_the_panels_switches(result):
    root = bring_in(result)
    assert (root.setpiece.show_mesh, root.setpiece.show_splats) == (True, False)
    root.setpiece.show_mesh, root.setpiece.show_splats, root.setpiece.plate_opacity = False, True, 0.25
    assert [obj.hide_render for obj in parts(root, "MESH", "SHELL", "SPLATS")] == [True, True, False]
    assert {camera.data.background_images[0].alpha for camera in parts(root, "CAMERA")} == {0.25}


def test_the_mesh_is_unlit_until_switched(result, tmp_path):
    root = bring_in(result)
    bpy.ops.setpiece.look_through()
    centres = np.array([(-0.5, 0.5, 0), (0.5, 0.5, 0), (-0.5, -0.5, 0), (0.5, -0.5, 0)])
    x, y = synthetic.project(synthetic.camera(0), centres).astype(int).T
    colours = render_scene(tmp_path / "unlit.png", samples=1)[y, x] * 255
    assert np.abs(colours - synthetic.QUADRANTS.reshape(4, 3)).max() < 4
    root.setpiece.lit = True
    assert render_scene(tmp_path / "lit.png", samples=1).max() < 0.02  # the scene has no light


@pytest.mark.parametrize("saved_first", [False, True])
def test_the_project_folder_can_move(tmp_path, saved_first):
    project, moved = tmp_path / "project", tmp_path / "moved"
    folder = synthetic.write_result(project / "setpiece" / "yard")
    if saved_first:
        bpy.ops.wm.save_as_mainfile(filepath=str(project / "shot.blend"))
    bring_in(folder)
    bpy.ops.wm.save_as_mainfile(filepath=str(project / "shot.blend"))
    shutil.move(project, moved)
    bpy.ops.wm.open_mainfile(filepath=str(moved / "shot.blend"))
    assert result_of(current_root(bpy.context.scene)) == moved / "setpiece" / "yard"
    assert all(image.size[0] for image in bpy.data.images)


def test_saving_a_copy_of_an_unsaved_file_keeps_its_plates(result, tmp_path):
    root = bring_in(result)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "copy.blend"), copy=True)
    assert Path(bpy.data.images["00.jpg"].filepath).is_file() and result_of(root) == result


@pytest.mark.parametrize("cells", [8, 0], ids=["mesh", "splats"])
def test_the_file_renders_without_the_add_on(tmp_path, cells):
    bring_in(synthetic.write_result(tmp_path / "yard", cells=cells))
    bpy.ops.setpiece.look_through()
    expected = render_scene(tmp_path / "with.png", samples=2)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    extension.disable()
    try:
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"), use_scripts=False)
        assert expected.mean() > 0.1 and np.array_equal(render_scene(tmp_path / "without.png", samples=2), expected)
    finally:
        extension.enable()
