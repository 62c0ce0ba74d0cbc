import itertools
import json

import bpy
import extension
import numpy as np
import pytest
import synthetic
from bl_ext.user_default.setpiece.addon import api
from bl_ext.user_default.setpiece.addon.scene.imports import current_root
from bl_ext.user_default.setpiece.addon.scene.new_file import save_as_new_file
from PIL import Image
from reference import pixels_in, render_scene
from synthetic_shot import OVERSCAN, as_camera, plate, room, write_shot


def plate_in_frame(number):
    return plate(number, 108, 62)[4:-4, 6:-6] / 255


@pytest.mark.parametrize("size", [(1920, 1080), (1080, 1920)])
def test_the_camera_matches_every_frame_with_and_without_overscan(scene, tmp_path, size):
    folder = write_shot(tmp_path / "walk", numbers=(0, 1, 3), size=size, photos=0)
    truth, points = json.loads((folder / "scene.json").read_text()), room(30)
    (camera,) = api.parts(api.import_result(folder), "CAMERA")
    bpy.ops.setpiece.look_through()
    for overscan in (False, True, False):
        camera.setpiece.overscan = overscan
        assert (scene.render.resolution_x, scene.render.resolution_y) == tuple(size + 2 * overscan * np.array(OVERSCAN))
        for frame in truth["shot"]["frames"]:
            scene.frame_set(frame["number"])
            expected = synthetic.project(as_camera(truth, frame), points) - np.multiply(OVERSCAN, not overscan)
            assert np.abs(pixels_in(scene, camera, points) - expected).max() < 0.01
    scene.frame_set(0)
    assert camera.data.lens == pytest.approx(35, abs=1e-5)
    assert max(camera.data.sensor_width, camera.data.sensor_height) == np.float32(24.89)


def test_a_camera_that_circles_never_flips_between_frames(scene, tmp_path):
    camera = api.camera_of(api.import_result(write_shot(tmp_path / "walk", range(1, 30), zoom=0)))
    turns = []
    for half in range(2, 59):
        scene.frame_set(half // 2, subframe=half % 2 / 2)
        turns.append(np.array(camera.matrix_world.to_3x3()))
    steps = [np.arccos((np.trace(a.T @ b) - 1) / 2) for a, b in itertools.pairwise(turns)]
    assert np.allclose(steps, 1 / 2.2, atol=0.01) and not camera.data.animation_data


def test_only_our_own_file_takes_the_shots_timing(scene, shot, tmp_path):
    before = scene.render.fps, scene.frame_start, scene.frame_end, scene.frame_current, scene.camera
    api.import_result(shot)
    assert before == (scene.render.fps, scene.frame_start, scene.frame_end, scene.frame_current, scene.camera)
    scene = extension.empty_scene()
    save_as_new_file(shot, tmp_path / "walk.blend")
    assert (scene.frame_start, scene.frame_current, scene.frame_end) == (1001, 1001, 1006)
    assert scene.render.fps / scene.render.fps_base == pytest.approx(24000 / 1001) and scene.camera.name == "walk.mp4"


@pytest.mark.parametrize(("space", "known"), [("ACEScg", True), ("Some Profile", False)])
def test_the_plates_colour_space(tmp_path, space, known):
    root = api.import_result(write_shot(tmp_path / "walk", colour_space=space))
    image = api.camera_of(root).data.background_images[0].image
    assert (image.colorspace_settings.name == space, space not in root.setpiece.notes) == (known, known)


@pytest.mark.parametrize("first", [0, 1001])
def test_an_empty_render_is_the_plate(scene, tmp_path, first):
    root = api.import_result(write_shot(tmp_path / "pan", range(first, first + 4), photos=0, cells=0, ties=False))
    bpy.ops.setpiece.set_up_shot()
    assert (scene.frame_start, scene.frame_end) == (first, first + 3)
    scene.frame_set(first + 2)
    assert np.abs(render_scene(tmp_path / "a.png", samples=1) - plate_in_frame(first + 2)).max() < 0.01
    api.camera_of(root).setpiece.overscan = True
    assert np.abs(render_scene(tmp_path / "a.png", samples=1) - plate(first + 2, 108, 62) / 255).max() < 0.01
    scene.render.resolution_percentage = 50
    half = plate(first + 2, 108, 62).reshape(31, 2, 54, 2, 3).mean((1, 3)) / 255
    assert np.abs(render_scene(tmp_path / "a.png", samples=1) - half).mean() < 0.02


def ramps(folder, size):
    """Plates whose red and green tell where each pixel lies in them, and whose blue is even."""
    width, height = np.add(size, np.multiply(OVERSCAN, 2))
    y, x = np.mgrid[:height, :width]
    for path in folder.glob("shot/plate.*"):
        Image.fromarray(np.uint8(np.dstack([40 + 3 * x, 40 + 3 * y, 0 * x + 128]))).save(path)
    return folder


def assert_the_plate_fills_the_frame(scene, camera, path):
    picture, (width, height) = render_scene(path, samples=1) * 255, camera.setpiece.resolution
    rows, columns = picture.shape[:2]
    seen = (picture[..., :2] - 40) / 3 + 0.5 - np.multiply(OVERSCAN, not camera.setpiece.overscan)
    scale = np.array([width / columns, height / rows])
    expected = (np.dstack(np.mgrid[:rows, :columns][::-1]) + 0.5) * scale
    rounding = 0.5 + max(scale)  # Blender's own: half a pixel of an odd plate, and one of the render
    allowed = 0.4 + rounding * (scene.render.resolution_percentage != 100)
    assert np.abs(picture[..., 2] - 128).max() < 2 and np.abs(seen - expected).max() < allowed


@pytest.mark.parametrize("seed", range(4))
def test_the_plate_fills_the_frame_at_any_size_and_percentage(scene, tmp_path, seed):
    random = np.random.default_rng(seed)
    size = (2 * random.integers(12, 28, 2) + divmod(seed, 2)).tolist()
    folder = ramps(write_shot(tmp_path / "pan", range(1, 3), size, photos=0, cells=0, ties=False), size)
    api.set_up_shot(root := api.import_result(folder))
    for overscan in (True, False):
        api.camera_of(root).setpiece.overscan = overscan
        for scene.render.resolution_percentage in (100, 50, *random.integers(15, 200, 3).tolist()):
            assert_the_plate_fills_the_frame(scene, api.camera_of(root), tmp_path / "a.png")


def test_setting_up_again_mends_a_plate_that_is_scaled_by_the_percentage(scene, tmp_path):
    folder = ramps(write_shot(tmp_path / "pan", range(1, 3), (48, 27), photos=0, cells=0, ties=False), (48, 27))
    api.set_up_shot(root := api.import_result(folder))
    tree = scene.node_tree if bpy.app.version < (5,) else scene.compositing_node_group
    tree.nodes.remove(tree.nodes["Setpiece Frame"])
    tree.links.new(tree.nodes["Setpiece Plate"].outputs[0], tree.nodes["Scale"].inputs[0])
    api.set_up_shot(root)
    scene.render.resolution_percentage = 50
    assert_the_plate_fills_the_frame(scene, api.camera_of(root), tmp_path / "a.png")


def test_frames_numbered_by_timecode_fit_on_the_timeline(tmp_path):
    root = api.import_result(write_shot(tmp_path / "walk", range(2_073_603, 2_073_606)))
    camera = api.camera_of(root)
    assert camera.setpiece.frames[:] == (1001, 1003) and "starts at 1001" in root.setpiece.notes
    assert camera.data.background_images[0].image_user.frame_offset == 2_073_602
    with pytest.raises(api.InputError, match="Renumber"):
        api.set_up_shot(root)


def test_the_mesh_catches_shadows_and_hides_what_is_behind_it(scene, shot, tmp_path):
    truth = json.loads((shot / "scene.json").read_text())
    api.set_up_shot(api.import_result(shot))
    bpy.ops.object.light_add(type="SUN", rotation=(0, -np.pi / 4, 0))
    for place in ((-0.5, 0, 0.5), (0.5, 0.5, -0.3)):
        bpy.ops.mesh.primitive_cube_add(size=0.3, location=place)
    spots = np.array([(0, 0, 0), (0.5, 0.5, -0.3), (0.3, -0.4, 0)])  # the shadow, the buried cube, bare floor
    x, y = (synthetic.project(as_camera(truth, truth["shot"]["frames"][0]), spots) - OVERSCAN).astype(int).T
    shares = render_scene(tmp_path / "a.png", samples=8)[y, x].sum(1) / plate_in_frame(1001)[y, x].sum(1)
    assert shares[0] < 0.4 and np.allclose(shares[1:], 1, atol=0.06)


def test_a_users_compositor_keeps_its_nodes(scene, shot, tmp_path):
    if bpy.app.version < (5,):
        scene.use_nodes = True
        tree, output = scene.node_tree, scene.node_tree.nodes["Composite"]
    else:
        tree = scene.compositing_node_group = bpy.data.node_groups.new("Mine", "CompositorNodeTree")
        tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
        output = tree.nodes.new("NodeGroupOutput")
    veil = tree.nodes.new("CompositorNodeRGB")
    veil.outputs[0].default_value = (0, 0, 0, 0.8)
    tree.links.new(veil.outputs[0], output.inputs[0])
    theirs = set(tree.nodes.keys())
    api.import_result(shot)
    for _ in range(2):
        bpy.ops.setpiece.set_up_shot()
        assert theirs < set(tree.nodes.keys()) and len(tree.nodes) == len(theirs) + 4
    assert 0.3 < render_scene(tmp_path / "a.png", samples=1).mean() / plate_in_frame(1001).mean() < 0.6
    bpy.ops.setpiece.look_through(camera="01.jpg")
    assert tree.nodes["Setpiece Plate"].image.name == "01.jpg"


def test_a_projection_follows_the_root_and_the_zoom_without_the_add_on(scene, shot, tmp_path):
    root = api.import_result(shot)
    root.setpiece.show_mesh = False
    bpy.ops.mesh.primitive_cube_add(size=90)
    cube = bpy.context.object
    cube.data.materials.append(own := bpy.data.materials.new("Own"))
    bpy.ops.setpiece.look_through()
    bpy.ops.setpiece.project()
    root.location, root.rotation_euler, root.scale = (1, 2, 3), (0.3, 0.2, 0.1), (2, 2, 2)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.setpiece.remove_projection()
    assert cube.active_material == own
    extension.disable()
    try:
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"), use_scripts=False)
        bpy.context.scene.cycles.filter_width = 0.01
        for number in (1001, 1004):
            bpy.context.scene.frame_set(number)
            assert np.abs(render_scene(tmp_path / "a.png", samples=1) - plate_in_frame(number)).max() < 0.015
    finally:
        extension.enable()


def test_damaged_tie_points_add_nothing(scene, shot):
    whole = (shot / "colmap/points3D.bin").read_bytes()
    random = np.random.default_rng(0)
    for cut in random.integers(len(whole), size=10):
        (shot / "colmap/points3D.bin").write_bytes(whole[:cut] + random.bytes(40))
        with pytest.raises(api.InputError, match=r"points3D\.bin is damaged"):
            api.import_result(shot)
    assert not current_root(scene)
