"""Each file of an export is read back by another reader, and has to put points on the plate's pixels."""

import json
import os
import subprocess
import sys
import types

import bpy
import extension
import numpy as np
import pytest
import synthetic
from bl_ext.user_default.setpiece.addon import api
from plyfile import PlyData
from reference import in_world, pixels_in
from synthetic_shot import OVERSCAN, as_camera, room, write_shot

POINTS = room()[:40]
TO_Y_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
READ_COLMAP = """
import json, sys, pycolmap
model = pycolmap.Reconstruction(sys.argv[1])
model.update_point_3d_errors()
points = [model.point3D(number + 1).xyz for number in range(40)]
pixels = {image.name: [image.project_point(point).tolist() for point in points] for image in model.images.values()}
print(json.dumps([pixels, max(point.error for point in model.points3D.values()), model.compute_num_observations()]))
"""


@pytest.fixture(scope="module", params=[(1, (1920, 1080), False), (0.001, (1080, 1920), True)], ids=["m", "mm"])
def made(request, tmp_path_factory):
    unit, size, overscan = request.param
    home, scene = tmp_path_factory.mktemp("a-person"), extension.empty_scene()
    source = write_shot(home / "walk", numbers=(1001, 1002, 1004), size=size)
    scene.unit_settings.scale_length = unit
    bpy.ops.wm.save_as_mainfile(filepath=str(home / "secret.blend"))
    root = api.import_result(source)
    root.location, root.rotation_euler, root.scale = np.array((1, 2, 3)) / unit, (0.4, -0.2, 2), root.scale * 2.5
    api.camera_of(root).setpiece.overscan, root.setpiece.show_mesh = overscan, False
    blocks = set(bpy.data.user_map())
    folder = api.export(root, "//out")
    assert blocks == set(bpy.data.user_map()) and scene.frame_current == 1

    truth = json.loads((source / "scene.json").read_text())
    views = [(f"photo_{index:02}", 1, camera["plate"], camera, 0) for index, camera in enumerate(truth["cameras"])]
    for frame in truth["shot"]["frames"]:
        name = f"shot/plate.{frame['number']}.png"
        views.append(("shot", frame["number"], name, as_camera(truth, frame), np.multiply(OVERSCAN, not overscan)))
    return types.SimpleNamespace(
        folder=folder,
        index=json.loads((folder / "export.json").read_text()),
        points=in_world(root, POINTS) * unit,
        corners=in_world(root, [(x, y, 0) for x in (-1, 1) for y in (-1, 1)]) * unit,
        on_plates={plate: synthetic.project(camera, POINTS) for _, _, plate, camera, _ in views},
        in_frames=[(name, at, synthetic.project(camera, POINTS) - margin) for name, at, _, camera, margin in views],
    )


def resolution(made, name):
    return made.index["photos"].get(name, made.index["shot"])["resolution"]


def assert_close(found, expected):
    assert np.abs(np.array(found) - expected).max() < 0.02


def assert_spans(vertices, corners):
    assert np.allclose([vertices.min(0), vertices.max(0)], [corners.min(0), corners.max(0)], atol=1e-4)


@pytest.mark.skipif(not hasattr(bpy.utils, "expose_bundled_modules"), reason="this bpy comes without pxr")
def test_usd(made):
    bpy.utils.expose_bundled_modules()
    from pxr import Usd, UsdGeom, UsdUtils

    stage = Usd.Stage.Open(str(made.folder / "scene.usda"))
    assert (stage.GetStartTimeCode(), stage.GetEndTimeCode(), UsdGeom.GetStageUpAxis(stage)) == (1001, 1004, "Y")
    for name, frame, expected in made.in_frames:
        frustum = UsdGeom.Camera(stage.GetPrimAtPath(f"/set/{name}")).GetCamera(frame).frustum
        to_clip = np.array(frustum.ComputeViewMatrix() * frustum.ComputeProjectionMatrix())
        clip = np.insert(made.points @ TO_Y_UP.T, 3, 1, axis=1) @ to_clip
        assert_close((clip[:, :2] / clip[:, 3:] * [1, -1] + 1) / 2 * resolution(made, name), expected)
    (mesh,) = (UsdGeom.Mesh(prim) for prim in stage.Traverse() if prim.IsA(UsdGeom.Mesh))
    vertices = np.insert(mesh.GetPointsAttr().Get(), 3, 1, axis=1) @ np.array(mesh.ComputeLocalToWorldTransform(0))
    assert_spans(vertices[:, :3] @ TO_Y_UP, made.corners)
    _, textures, unresolved = UsdUtils.ComputeAllDependencies(str(made.folder / "scene.usda"))
    assert len(textures) == 1 and textures[0].startswith(str(made.folder)) and not unresolved
    assert "a-person" not in Usd.Stage.Open(str(made.folder / "geometry.usdc")).GetRootLayer().ExportToString()


@pytest.mark.parametrize("file", ["scene.abc", "scene.usda"])
def test_blenders_importers(scene, made, file):
    scene.render.fps, scene.render.fps_base = 24, 1.001
    (bpy.ops.wm.alembic_import if file == "scene.abc" else bpy.ops.wm.usd_import)(filepath=str(made.folder / file))
    for name, frame, expected in made.in_frames:
        if frame > 1001 and bpy.app.version < ((5, 3) if file == "scene.abc" else (4, 5)):
            continue  # that importer reads only the first focal length of a zoom
        scene.frame_set(frame)
        camera = scene.objects[name].evaluated_get(bpy.context.evaluated_depsgraph_get())
        if file == "scene.abc":
            camera.data.sensor_fit = "HORIZONTAL"  # Blender's importer leaves it on Auto
        assert_close(pixels_in(scene, camera, made.points, resolution(made, name)), expected)
    (mesh,) = (obj for obj in scene.objects if obj.type == "MESH")
    assert_spans(in_world(mesh, [vertex.co for vertex in mesh.data.vertices]), made.corners)


def test_chan(made):
    rows, knobs = {int(row[0]): row[1:] for row in np.loadtxt(made.folder / "shot.chan")}, made.index["shot"]["nuke"]
    assert list(rows) == [1001, 1002, 1003, 1004]
    width, height = resolution(made, "shot")
    for _, frame, expected in made.in_frames[2:]:
        (cx, cy, cz), (sx, sy, sz) = np.cos(np.radians(rows[frame][3:6])), np.sin(np.radians(rows[frame][3:6]))
        about_x, about_y = np.array([[1, 0, 0], [0, cx, -sx], [0, sx, cx]]), [[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]]
        local = (made.points @ TO_Y_UP.T - rows[frame][:3]) @ (
            about_y @ about_x @ [[cz, -sz, 0], [sz, cz, 0], [0, 0, 1]]
        )
        focal = knobs["vaperture"] / 2 / np.tan(np.radians(rows[frame][6]) / 2)
        window = local[:, :2] / -local[:, 2:] * 2 * focal / knobs["haperture"] - knobs["win_translate"]
        assert_close(window * [1, -1] * width / 2 + [width / 2, height / 2], expected)


def test_colmap(made):
    python = os.environ.get("SETPIECE_TEST_ENGINE", sys.executable)
    pixels, error, observations = json.loads(
        subprocess.check_output([python, "-c", READ_COLMAP, made.folder / "colmap"])
    )
    assert pixels.keys() == made.on_plates.keys() and error < 0.02 and observations > 1000
    for plate, expected in made.on_plates.items():
        assert_close(pixels[plate], expected)


def test_nerfstudio(made):
    transforms = json.loads((made.folder / "transforms.json").read_text())
    table = PlyData.read(made.folder / transforms["ply_file_path"])["vertex"]
    assert np.allclose(np.column_stack([table[axis] for axis in "xyz"])[:40], made.points, atol=1e-4)
    assert len(transforms["frames"]) == len(made.on_plates) and table["blue"][0] == 199
    for frame in transforms["frames"]:
        x, y, z, _ = np.linalg.inv(frame["transform_matrix"]) @ np.insert(made.points, 3, 1, axis=1).T
        pixels = np.column_stack([frame["cx"] - frame["fl_x"] * x / z, frame["cy"] + frame["fl_y"] * y / z])
        assert_close(pixels, made.on_plates[frame["file_path"]])


def test_plates_and_maps_lie_beside_it_and_no_path_of_the_user_inside(made):
    named = [*made.on_plates, *(made.index["shot"][key].replace("####", "1002") for key in ("undistort", "redistort"))]
    assert all((made.folder / name).is_file() for name in named)
    for file in (file for file in made.folder.rglob("*") if file.is_file()):
        assert b"a-person" not in file.read_bytes() and b"secret" not in file.read_bytes(), file


def test_nothing_is_overwritten_and_a_failure_leaves_nothing(shot, tmp_path):
    root, out = api.import_result(shot), tmp_path / "out"
    (out / "walk-export-001").mkdir(parents=True)
    (out / "walk-export-001/shot.chan").write_text("mine")
    bpy.ops.setpiece.export(directory=str(out), formats={"chan"})
    (shot / "plates/00.jpg").unlink()
    with pytest.raises(api.InputError, match=r"00\.jpg"):
        api.export(root, out)
    root.scale.x = 2
    with pytest.raises(api.InputError, match="stretched or mirrored"):
        api.export(root, out)
    files = sorted(path.relative_to(out).as_posix() for path in out.rglob("*.*"))
    assert files == ["walk-export-001/shot.chan", "walk-export-002/export.json", "walk-export-002/shot.chan"]
    assert (out / files[0]).read_text() == "mine" and len(list(out.iterdir())) == 2
