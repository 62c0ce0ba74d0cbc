"""Blender's own exporters keep the imported mesh's texture."""

import io
import json
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import bpy
import extension
import numpy as np
import pytest
import synthetic
from bl_ext.user_default.setpiece.addon import api
from bl_ext.user_default.setpiece.addon.formats.glb import read_glb
from bl_ext.user_default.setpiece.addon.scene.imports import current_root
from PIL import Image
from reference import render_scene

EXPORT_GLTF = """
import os, sys, bpy
bpy.ops.wm.open_mainfile(filepath=sys.argv[1])
bpy.ops.export_scene.gltf(filepath=sys.argv[2])
os._exit(0)  # bpy 4.2 does not exit cleanly after it
"""
EMBED = {"path_mode": "COPY", "embed_textures": True}
FORMATS = {
    "fbx": (bpy.ops.export_scene.fbx, bpy.ops.import_scene.fbx),
    "obj": (bpy.ops.wm.obj_export, bpy.ops.wm.obj_import),
    "usdc": (bpy.ops.wm.usd_export, bpy.ops.wm.usd_import),
}


@pytest.fixture
def yard(tmp_path):
    return synthetic.write_result(tmp_path / "project/yard", cells=2, splats=0)


def export(folder, suffix, **options):
    folder.mkdir(exist_ok=True)
    FORMATS[suffix][0](filepath=str(folder / f"mesh.{suffix}"), **options)
    return folder / f"mesh.{suffix}"


def quadrants_read_back(path):
    """The base colours at the middles of the floor's quarters, laid out as `synthetic.QUADRANTS`."""
    extension.empty_scene()
    FORMATS[path.suffix[1:]][1](filepath=str(path))
    bpy.context.view_layer.update()
    (obj,) = (obj for obj in bpy.data.objects if obj.type == "MESH")
    shader = next(node for node in obj.material_slots[0].material.node_tree.nodes if node.type == "BSDF_PRINCIPLED")
    image = shader.inputs["Base Color"].links[0].from_node.image
    pixels, colours = np.reshape(image.pixels, (image.size[1], image.size[0], 4)), np.zeros((2, 2, 3))
    for face in obj.data.polygons:
        x, y, _ = obj.matrix_world @ face.center
        u, v = np.mean([obj.data.uv_layers[0].uv[corner].vector for corner in face.loop_indices], axis=0) * image.size
        colours[int(y < 0), int(x > 0)] = pixels[int(v), int(u), :3] * 255
    return colours


def test_gltf_gets_the_packed_texture(yard, tmp_path):
    api.import_result(yard)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "set.blend"))
    shutil.rmtree(yard)
    # In a process of its own: after both the glTF add-on and Numba have run, pip's bpy never exits.
    subprocess.run([sys.executable, "-c", EXPORT_GLTF, tmp_path / "set.blend", tmp_path / "a.glb"], check=True)
    data = (tmp_path / "a.glb").read_bytes()
    (material,) = json.loads(data[20 : 20 + struct.unpack_from("<I", data, 12)[0]])["materials"]
    texture = np.asarray(Image.open(io.BytesIO(read_glb(tmp_path / "a.glb").texture)), float)
    assert "baseColorTexture" in material["pbrMetallicRoughness"]
    assert np.abs(texture[16::32, 16::32] - synthetic.QUADRANTS).max() < 6


def test_usd_gets_the_packed_texture(yard, tmp_path):
    api.import_result(yard)
    shutil.rmtree(yard)
    assert np.abs(quadrants_read_back(export(tmp_path / "out", "usdc")) - synthetic.QUADRANTS).max() < 6


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("lit", [False, True], ids=["unlit", "lit"])
def test_an_export_with_default_settings_has_the_texture(yard, tmp_path, suffix, lit):
    api.import_result(yard).setpiece.lit = lit
    # Above the result, since Blender's FBX importer does not follow the full path that any other place would get.
    assert np.abs(quadrants_read_back(export(tmp_path, suffix)) - synthetic.QUADRANTS).max() < 6


@pytest.mark.parametrize(("suffix", "options"), [("fbx", EMBED), ("obj", {"path_mode": "COPY"})])
def test_a_moved_project_exports_files_that_stand_alone(yard, tmp_path, suffix, options):
    api.import_result(yard)
    bpy.ops.wm.save_as_mainfile(filepath=str(yard.parent / "set.blend"))
    moved = Path(shutil.move(yard.parent, tmp_path / "moved"))
    bpy.ops.wm.open_mainfile(filepath=str(moved / "set.blend"))
    path = export(tmp_path / "out", suffix, **options)
    shutil.rmtree(moved)
    assert np.abs(quadrants_read_back(path) - synthetic.QUADRANTS).max() < 6


@pytest.mark.parametrize(("suffix", "options"), [("fbx", EMBED), ("usdc", {})])
def test_a_blend_that_has_lost_its_result_still_exports_the_texture(yard, tmp_path, suffix, options):
    api.import_result(yard)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "set.blend"))
    shutil.rmtree(yard)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "set.blend"))
    assert np.abs(quadrants_read_back(export(tmp_path / "out", suffix, **options)) - synthetic.QUADRANTS).max() < 6


def test_paint_is_exported_once_it_is_saved(yard, tmp_path):
    api.import_result(yard)
    before = export(tmp_path / "before", "obj")
    image = bpy.data.materials["yard Mesh"].node_tree.nodes.active.image
    image.pixels = np.tile([1.0, 0, 1, 1], len(image.pixels) // 4)
    image.pack()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "set.blend"))
    assert np.abs(quadrants_read_back(export(tmp_path / "after", "obj")) - (255, 0, 255)).max() < 6
    assert np.abs(quadrants_read_back(before) - synthetic.QUADRANTS).max() < 6


def test_a_result_that_cannot_be_written_to_still_gives_an_fbx_its_texture(yard, tmp_path):
    api.import_result(yard)
    (copy,) = yard.glob("texture-*.jpg")
    copy.unlink()
    copy.mkdir()
    extension.empty_scene()
    api.import_result(yard)
    assert np.abs(quadrants_read_back(export(tmp_path / "out", "fbx", **EMBED)) - synthetic.QUADRANTS).max() < 6


@pytest.mark.parametrize("lit", [False, True], ids=["unlit", "lit"])
def test_the_mesh_renders_the_same_without_its_result_folder(yard, tmp_path, lit):
    api.import_result(yard)
    bpy.ops.setpiece.look_through()
    bpy.ops.object.light_add(type="SUN")
    current_root(bpy.context.scene).setpiece.lit = lit
    expected = render_scene(tmp_path / "a.png", samples=1)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "set.blend"))
    shutil.rmtree(yard)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "set.blend"))
    assert expected.max() > 0.3 and np.array_equal(render_scene(tmp_path / "a.png", samples=1), expected)
