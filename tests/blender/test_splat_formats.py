"""The compressed splat files that people exchange."""

import gzip
import json
import struct
import sys

import bpy
import numpy as np
import packed_splats
import pytest
import synthetic
from bl_ext.user_default.setpiece.addon import api
from bl_ext.user_default.setpiece.addon.formats.splat_files import read_splat_file
from bl_ext.user_default.setpiece.addon.scene.imports import current_root, parts, roots
from bl_ext.user_default.setpiece.addon.scene.splat_import import decoded
from bl_ext.user_default.setpiece.addon.scene.splats import read_splats
from numpy.lib.recfunctions import rename_fields
from packed_splats import WRITERS, sog_files, some, spz, zipped


def bring_in(path, data=None, **options):
    if data is not None:
        path.write_bytes(data)
    bpy.ops.setpiece.import_splats(filepath=str(path), **options)
    return current_root(bpy.context.scene)


def in_world(root):
    return read_splats(parts(root, "SPLATS")[0]).transformed(np.array(root.matrix_basis))


def assert_close(found, truth, coefficients):
    assert found.harmonics.shape == (len(truth.positions), 1 + coefficients, 3)
    assert np.abs(found.positions - truth.positions).max() < 0.004
    assert np.abs(np.log(found.scales) - truth.logs).max() < 0.032
    assert np.abs((found.rotations * truth.rotations).sum(1)).min() > 0.995
    assert np.abs(found.opacities - truth.opacities).max() < 0.005
    assert np.abs(found.harmonics[:, 0] - truth.base).max() < 0.014
    assert np.allclose(found.harmonics[:, 1:], truth.rest[:, :coefficients], atol=0.016)


@pytest.mark.parametrize("degree", range(5))
@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_what_was_written(tmp_path, name, degree):
    truth = some(300, degree, seed=degree)
    (splats,) = parts(bring_in(tmp_path / name, WRITERS[name](truth)), "SPLATS")
    assert_close(read_splats(splats), truth, 0 if name == "a.splat" else min(truth.rest.shape[1], 15))
    assert [image.name for image in bpy.data.images if "Palette" not in image.name] == []


@pytest.mark.parametrize("chosen", ["meta.json", ""], ids=["meta.json", "folder"])
def test_a_loose_sog(tmp_path, chosen):
    (folder := tmp_path / "gärten").mkdir()
    for name, data in sog_files(truth := some(50, 1), 2).items():
        (folder / name).write_bytes(data)
    root = bring_in(folder / chosen)
    assert root.name == "gärten"
    assert_close(read_splats(parts(root, "SPLATS")[0]), truth, 3)


def test_a_sog_keeps_the_colour_of_clear_pixels():
    truth = some(50, 0)
    truth.opacities[::2] = 0
    pixels = decoded(sog_files(truth, 2)["sh0.webp"]).reshape(-1, 4)[:50]
    assert not pixels[::2, 3].any() and np.corrcoef(pixels[:, 0], truth.base[:, 0])[0, 1] < -0.9999


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_stands_upright(tmp_path, name):
    truth = some(20, 0)
    height = truth.positions[:, 1] * (1 if name.endswith("spz") else -1)
    assert np.abs(in_world(bring_in(tmp_path / name, WRITERS[name](truth))).positions[:, 2] - height).max() < 0.004
    assert np.abs(in_world(bring_in(tmp_path / name, up="Z")).positions - truth.positions).max() < 0.004


@pytest.mark.parametrize("version", [3, 4])
@pytest.mark.parametrize(
    ("number", "right_front_up"),
    [(4, "x -z y"), (6, "x z -y"), (7, "-x z y"), (8, "x z y"), (9, "-x y -z"), (12, "x y z"), (16, "x -y z")],
)
def test_an_spz_that_states_its_axes(tmp_path, version, number, right_front_up):
    truth = some(20, 1)
    axes = dict(zip(["x", "y", "z", "-x", "-y", "-z"], [*truth.positions.T, *-truth.positions.T], strict=True))
    found = in_world(bring_in(tmp_path / "a.spz", spz(truth, version, number))).positions
    assert np.abs(found.T - [axes[name] for name in right_front_up.split()]).max() < 0.001


def test_our_own_spz_comes_back_where_it_stood(tmp_path):
    first = bring_in(synthetic.write_ply(tmp_path / "in.ply", table := synthetic.splat_table(100, 3)))
    assert np.allclose(in_world(first).positions[:, 2], table.z)
    first.rotation_euler = 0.3, 0.2, 1.0
    bpy.ops.setpiece.export_spz(filepath=str(tmp_path / "out.spz"))
    before, after = in_world(first), in_world(bring_in(tmp_path / "out.spz"))
    assert np.abs(before.positions - after.positions).max() < 0.001
    assert np.abs(before.harmonics - after.harmonics).max() < 0.015


def test_a_ply_with_linear_opacity(tmp_path):
    table = rename_fields(synthetic.splat_table(20), {"opacity": "opacity_linear"})
    table["opacity_linear"] = np.linspace(0, 1.5, 20)
    splats, _ = read_splat_file(synthetic.write_ply(tmp_path / "a.ply", table), decoded)
    assert np.allclose(splats.opacities, np.linspace(0, 1.5, 20).clip(0, 1))


def test_several_dropped_files_come_in_together_or_not_at_all(scene, tmp_path):
    handler = bpy.types.FileHandler.bl_rna_get_subclass_py("SETPIECE_FH_splats")
    assert {".ply", ".spz", ".splat", ".sog", ".json"} == set(handler.bl_file_extensions.split(";"))
    for name in ("a.splat", "4.spz"):
        (tmp_path / name).write_bytes(WRITERS[name](some(5, 0)))
    files = [{"name": name} for name in ("a.splat", "4.spz", "lost.sog")]
    with pytest.raises(RuntimeError, match=r"lost\.sog"):
        bpy.ops.setpiece.import_splats(directory=str(tmp_path), files=files)
    assert not bpy.data.objects
    bpy.ops.setpiece.import_splats(directory=str(tmp_path), files=files[:2])
    assert sorted(root.name for root in roots(scene)) == ["4", "a"]


def test_a_script_imports_splats(scene, tmp_path):
    (tmp_path / "a.spz").write_bytes(spz(truth := some(5, 0), 4))
    with pytest.raises(api.InputError, match="Up is AUTO"):
        api.import_splats(tmp_path / "a.spz", "X")
    root = api.import_splats(tmp_path / "a.spz")
    assert roots(scene) == [root] and np.allclose(in_world(root).positions[:, 2], truth.positions[:, 1], atol=0.001)


def changed_sog(leave_out="", **changes):
    files = sog_files(some(5, 0), 2)
    files["meta.json"] = json.dumps(json.loads(files["meta.json"]) | changes).encode()
    return zipped({name: data for name, data in files.items() if name != leave_out})


REFUSALS = [
    ("a.spz", lambda: spz(some(5, 0), 5), "version 5"),
    ("a.spz", lambda: spz(some(5, 0), 3)[:-9], "cut short"),
    ("a.spz", lambda: spz(some(5, 0), 4)[:-1], "cut short"),
    ("a.spz", lambda: gzip.compress(struct.pack("<4sII4x", b"NGSP", 3, 2**31)), "more than 50,000,000"),
    ("a.spz", lambda: b"ply\n", "not an SPZ"),
    ("a.splat", lambda: b"", "holds none"),
    ("a.splat", lambda: packed_splats.dot_splat(some(5, 0))[:-1], "cut short"),
    ("a.splat", lambda: bytes(320), r"not a \.splat"),
    ("a.splat", lambda: np.random.default_rng(0).bytes(3200), r"not a \.splat"),
    ("a.ply", lambda: packed_splats.compressed_ply(some(5, 1))[:-1], "cut short"),
    ("a.sog", lambda: changed_sog(version=4), "version 4"),
    ("a.sog", lambda: changed_sog(count=21), "too few pixels"),
    ("a.sog", lambda: changed_sog("quats.webp"), "quats.webp' is missing"),
    ("a.sog", lambda: changed_sog("meta.json"), "one meta.json"),
    ("a.sog", lambda: changed_sog(quats={"files": ["../quats.webp"]}), "not beside"),
    ("a.sog", lambda: changed_sog()[:-30], "damaged"),
    ("lod-meta.json", lambda: b'{"version": 1, "lodLevels": 3}', "streamed"),
    ("scene.json", lambda: b'{"format": 1}', "not a SOG"),
]


@pytest.mark.parametrize(("name", "contents", "message"), REFUSALS)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, name, contents, message):
    with pytest.raises(RuntimeError, match=f"{name}.*{message}"):
        bring_in(tmp_path / name, contents())
    assert not bpy.data.objects and not bpy.data.images


def test_a_blender_without_zstandard_says_so(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "zstandard", None)
    assert bring_in(tmp_path / "a.spz", spz(some(5, 0), 3))
    with pytest.raises(RuntimeError, match="version 4 needs the zstandard"):
        bring_in(tmp_path / "a.spz", spz(some(5, 0), 4))
