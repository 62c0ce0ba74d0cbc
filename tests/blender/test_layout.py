import json
import types

import bpy
import numpy as np
import pytest
from bl_ext.user_default.setpiece.addon import api
from bl_ext.user_default.setpiece.addon.scene.imports import scale_in_words
from bl_ext.user_default.setpiece.addon.ui.marks import point_in_view
from mathutils import Matrix, Vector
from reference import in_world
from synthetic_shot import room, write_shot

TRIANGLE = [(0, 0, 0), (1, 0, 0), (0, 1, 0)]


def askew(folder):
    root = api.import_result(folder)
    root.location, root.rotation_euler, root.scale = (1, 2, 3), (0.15, -0.2, 0.3), root.scale * 3
    return root


@pytest.mark.parametrize("unit", [1, 0.001])
def test_floor_origin_axis_and_scale(scene, shot, unit):
    scene.unit_settings.scale_length = unit
    root = askew(shot)
    children = [child.matrix_basis.copy() for child in root.children]
    first, second, third = in_world(root, TRIANGLE)
    bpy.ops.setpiece.set_floor(first=second, second=first, third=third)  # clockwise, which must not turn it over
    bpy.ops.setpiece.set_origin(first=in_world(root, TRIANGLE)[0])
    first, second, _ = in_world(root, TRIANGLE)
    bpy.ops.setpiece.set_axis(first=first, second=second, axis="Y")
    assert not api.has_real_scale(root)
    first, second, _ = in_world(root, TRIANGLE)
    bpy.ops.setpiece.set_scale(first=first, second=second, distance=2 / unit)
    assert np.allclose(in_world(root, np.eye(3)) * unit, [(0, 2, 0), (-2, 0, 0), (0, 0, 2)], atol=1e-4)
    assert api.has_real_scale(root) and children == [child.matrix_basis for child in root.children]

    bpy.ops.setpiece.set_camera_height(height=scene.setpiece.height)
    camera = api.camera_of(root)
    assert camera.matrix_world.translation.z * unit == pytest.approx(1.6, abs=1e-4)
    assert camera.data.clip_start * unit < 0.1 and camera.data.clip_end * unit > 1000
    root.scale *= 1.1
    assert not api.has_real_scale(root)


def test_each_tool_is_one_undo_step(shot):
    name, ops = askew(shot).name, bpy.ops.setpiece
    two = {"first": (0, 0, 1), "second": (1, 2, 1)}
    steps = [(ops.set_scale, two), (ops.set_axis, two), (ops.set_floor, two | {"third": (5, 0, 2)})]
    steps += [(ops.set_origin, {"first": (1, 1, 1)}), (ops.set_camera_height, {}), (ops.level, {})]

    def state():
        return bpy.data.objects[name].matrix_basis.copy(), len(bpy.data.objects), bpy.context.scene.frame_end

    bpy.ops.ed.undo_push()
    before = state()
    for operator, arguments in [*steps, (ops.find_planes, {}), (ops.set_up_shot, {})]:
        operator("EXEC_DEFAULT", True, **arguments)
        assert state() != before
        bpy.ops.ed.undo()
        assert state() == before


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        (api.set_scale, ((1, 1, 1), (1, 1, 1), 2), "one place"),
        (api.set_scale, ((0, 0, 0), (1, 1, 1), 0), "above zero"),
        (api.set_floor, ([(0, 0, 0), (1, 1, 1), (2, 2, 2)],), "one line"),
        (api.set_floor, (TRIANGLE[:2],), "three points"),
        (api.set_axis, ((1, 1, 0), (1, 1, 5)), "above the other"),
        (api.set_camera_height, (1.6,), "not above the floor"),
    ],
)
def test_points_that_settle_nothing_are_refused(shot, tool, arguments, message):
    root = api.import_result(shot)
    root.location.z = -9
    with pytest.raises(api.InputError, match=message):
        tool(root, *arguments)
    assert root.matrix_basis == Matrix.Translation((0, 0, -9))


def test_floor_and_walls_are_found_among_a_table_and_clutter(tmp_path):
    root = askew(write_shot(tmp_path / "walk", cells=0))
    api.level(root)
    assert np.allclose(root.matrix_world.to_3x3(), 3 * np.eye(3), atol=0.01) and abs(root.location.z) < 0.01
    api.find_planes(root)
    floor, *walls = planes = api.find_planes(root)
    assert set(planes) == set(api.parts(root, "PLANE"))
    normals = np.array([plane.data.polygons[0].normal for plane in planes])
    assert np.allclose(normals, [(0, 0, 1), (0, -1, 0), (1, 0, 0)], atol=0.005)
    assert np.allclose([floor.location.z, walls[0].location.y, walls[1].location.x], [0, 1.2, -1.5], atol=0.005)
    assert abs(in_world(walls[0], [walls[0].data.vertices[0].co])[0, 2]) < 0.002


@pytest.mark.parametrize(("tilt", "roughness"), [(0, 0.06), (33, 0.03), (92, 0.002), (170, 0.03)])
def test_level_takes_a_lawn_at_any_angle(tmp_path, monkeypatch, tilt, roughness):
    lawn = np.random.default_rng(0).normal(0, (1, 1, roughness), (900, 3))
    monkeypatch.setattr("synthetic_shot.room", lambda: lawn)
    root = api.import_result(write_shot(tmp_path / "lawn", cells=0))
    api.parts(root, "CAMERA")[0].location.y += 3  # on its side, only this flight tells the lawn from a wall
    root.rotation_euler.x = np.radians(tilt)
    api.level(root)
    assert root.matrix_world[2][2] > np.cos(np.radians(1))


def test_level_does_not_lay_a_lone_wall_down(tmp_path, monkeypatch):
    wall = np.random.default_rng(0).normal((0, 2, 1), (1, 0.002, 1), (900, 3))
    monkeypatch.setattr("synthetic_shot.room", lambda: wall)
    with pytest.raises(api.InputError, match="No flat floor"):
        api.level(api.import_result(write_shot(tmp_path / "wall", cells=0)))


@pytest.mark.parametrize("unit", [1, 0.001])
def test_a_result_in_metres_comes_in_at_its_size(scene, shot, unit):
    scene.unit_settings.scale_length = unit
    assert scale_in_words(scene, api.import_result(shot)) == "Scale is arbitrary"
    (shot / "scene.json").write_text(json.dumps(json.loads((shot / "scene.json").read_text()) | {"scale": "gps"}))
    root = api.import_result(shot)
    assert root.scale.x * unit == pytest.approx(1) and scale_in_words(scene, root) == "Scale is real, from GPS"
    api.set_camera_height(root, 1 / unit)
    assert scale_in_words(scene, root) == "Scale is real"


def test_a_pan_has_no_floor_but_can_be_lifted(tmp_path):
    root = api.import_result(write_shot(tmp_path / "pan", photos=0, cells=0, ties=False))
    assert not bpy.ops.setpiece.find_planes.poll() and not bpy.ops.setpiece.set_scale.poll()
    api.set_camera_height(root, 1.2)
    assert api.camera_of(root).matrix_world.translation.z == pytest.approx(1.2) and root.scale.x == 1


def test_a_click_finds_the_mesh_or_a_tie_point(shot):
    root = askew(shot)
    bpy.context.view_layer.update()
    camera, region = api.camera_of(root), types.SimpleNamespace(width=2000, height=2000)
    to_view = camera.matrix_world.normalized().inverted()
    to_clip = camera.calc_matrix_camera(bpy.context.evaluated_depsgraph_get()) @ to_view
    view = types.SimpleNamespace(view_matrix=to_view, perspective_matrix=to_clip, is_perspective=True, view_distance=9)

    def click(point, miss):
        x, y, _, w = to_clip @ Vector((*point, 1))
        return point_in_view(root, region, view, ((x / w + 1) * 1000 + miss, (y / w + 1) * 1000))

    on_mesh, tie, beyond = in_world(root, [(0.31, -0.22, 0), room()[6], (3, 3, 0)])
    assert np.allclose(click(on_mesh, 0), on_mesh, atol=0.01) and click(beyond, 0) is None
    root.setpiece.show_points = True
    assert np.allclose(click(tie, 2), tie, atol=1e-5)
