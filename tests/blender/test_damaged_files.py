"""A damaged file gives something sound or an InputError, in little memory."""

import gzip
import json
import struct
import tracemalloc
from pathlib import Path

import bpy
import numpy as np
import packed_splats
import pytest
import synthetic
from bl_ext.user_default.setpiece.addon import api
from bl_ext.user_default.setpiece.addon.formats.colmap import read_observations, read_points
from bl_ext.user_default.setpiece.addon.formats.glb import read_glb
from bl_ext.user_default.setpiece.addon.formats.splat_files import read_splat_file
from bl_ext.user_default.setpiece.addon.formats.spz import spz_bytes
from bl_ext.user_default.setpiece.addon.scene.splat_import import decoded
from bl_ext.user_default.setpiece.backend.setpiece.errors import InputError
from mutations import damaged_bytes, damaged_trees

pytestmark = pytest.mark.filterwarnings("error")


def survivors(read, path, files):
    found, refused = [], 0
    tracemalloc.start()
    try:
        for data in files:
            path.write_bytes(data)
            tracemalloc.reset_peak()
            before = tracemalloc.get_traced_memory()[0]
            try:
                found.append(read(path))
            except InputError as error:
                assert path.name in str(error) and len(str(error)) < 500
                refused += 1
            assert tracemalloc.get_traced_memory()[1] - before < 10e6
    finally:
        tracemalloc.stop()
    assert found and refused
    return found


def assert_sound(surface):
    count = len(surface.triangles)
    assert (surface.vertices.shape[1], surface.triangles.shape, surface.uvs.shape) == (3, (count, 3), (count, 3, 2))
    assert np.isfinite(surface.vertices.astype(np.float32)).all() and np.isfinite(surface.uvs).all()
    assert ((surface.triangles >= 0) & (surface.triangles < len(surface.vertices))).all()
    assert surface.texture


def assert_splats_survive(path, files):
    for splats, _ in survivors(lambda path: read_splat_file(path, decoded), path, files):
        assert all(np.isfinite(values).all() and len(values) == len(splats) for values in vars(splats).values())
        assert np.allclose(np.linalg.norm(splats.rotations, axis=1), 1, atol=1e-3)
        assert spz_bytes(splats)
    assert not bpy.data.images


@pytest.mark.parametrize("text", [False, True], ids=["binary", "ascii"])
def test_a_damaged_ply(text, tmp_path):
    data = synthetic.write_ply(tmp_path / "a.ply", synthetic.splat_table(4, 1), text=text).read_bytes()
    assert_splats_survive(tmp_path / "a.ply", damaged_bytes(data, 300, data.index(b"end_header")))


@pytest.mark.parametrize("name", ["a.compressed.ply", "a.splat", "3.spz", "4.spz", "2.sog"])
def test_a_damaged_splat_file(name, tmp_path):
    data = packed_splats.WRITERS[name](packed_splats.some(4, 1))
    head = data.index(b"end_header") if name.endswith(".ply") else None
    assert_splats_survive(tmp_path / name, [data, *damaged_bytes(data, 200, head)])


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_spz_that_was_damaged_before_it_was_compressed(version, tmp_path):
    data = gzip.decompress(packed_splats.spz(packed_splats.some(4, 1), version, axes=6))
    assert_splats_survive(tmp_path / "a.spz", map(gzip.compress, damaged_bytes(data, 200, 16)))


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_sog_with_a_damaged_description_or_picture(version, tmp_path):
    meta, pictures = packed_splats.sog_parts(packed_splats.some(4, 1), version)
    for name, data in pictures.items():
        (tmp_path / name).write_bytes(data)
    books = {field: part.pop("codebook") for field, part in meta.items() if version > 1 and field[0] == "s"}

    def text(tree):  # the codebooks would take nearly all of the damage
        sound = {name: {"codebook": books[name]} | tree[name] for name in books if isinstance(tree.get(name), dict)}
        return json.dumps(tree | sound).encode()

    assert_splats_survive(tmp_path / "meta.json", [*map(text, damaged_trees(meta, 100)), b"[" * 10**5, b"[]", b"1"])
    sound = pictures | {"meta.json": text(meta)}
    bundles = (sound | {name: data} for name in sound for data in damaged_bytes(sound[name], 8))
    assert_splats_survive(tmp_path / "a.sog", map(packed_splats.zipped, [sound, *bundles]))


def test_a_glb_with_damaged_bytes(tmp_path):
    synthetic.write_glb(path := tmp_path / "a.glb", 2)
    for surface in survivors(read_glb, path, damaged_bytes(path.read_bytes(), 300)):
        assert_sound(surface)


def test_a_glb_with_a_damaged_description(tmp_path):
    synthetic.write_glb(path := tmp_path / "a.glb", 2)
    data = path.read_bytes()
    end = 20 + struct.unpack_from("<I", data, 12)[0]
    texts = [json.dumps(tree).encode() for tree in damaged_trees(json.loads(data[20:end]), 400)] + [b"[" * 10**5]
    files = (
        struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text) + len(data) - end, len(text), b"JSON") + text + data[end:]
        for text in texts
    )
    for surface in survivors(read_glb, path, files):
        assert_sound(surface)


@pytest.mark.parametrize(("read", "name"), [(read_points, "points3D.bin"), (read_observations, "images.bin")])
def test_a_damaged_colmap_model(read, name, shot):
    path = shot / "colmap" / name
    survivors(lambda path: read(path.parent), path, damaged_bytes(path.read_bytes(), 150, 200))


@pytest.mark.parametrize("kind", ["result", "shot"])
def test_a_damaged_scene_is_imported_or_leaves_no_trace(kind, request):
    folder = request.getfixturevalue(kind)
    sound, outcomes = json.loads((folder / "scene.json").read_text()), set()
    for tree in damaged_trees(sound, 150):
        (folder / "scene.json").write_text(json.dumps(tree))
        try:
            api.import_result(folder)
        except InputError:
            assert not bpy.data.objects
        outcomes.add(bool(bpy.data.objects))
        assert all(Path(image.filepath).resolve().is_relative_to(folder) for image in bpy.data.images if image.filepath)
        bpy.data.batch_remove([*bpy.data.objects, *bpy.data.images, *bpy.data.collections])
    assert outcomes == {True, False}
