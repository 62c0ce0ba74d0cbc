import bmesh
import bpy
import numpy as np
import pytest
import synthetic
from bl_ext.user_default.setpiece.addon.formats.ply import read_ply
from bl_ext.user_default.setpiece.addon.formats.splats import TO_Z_UP, Splats, rotation_matrices
from bl_ext.user_default.setpiece.addon.scene.imports import current_root, parts
from mathutils import Euler, Matrix
from numpy.lib.recfunctions import drop_fields
from plyfile import PlyData
from reference import psnr, render_table


def bring_in(tmp_path, table, up="Z"):
    bpy.ops.setpiece.import_splats(filepath=str(synthetic.write_ply(tmp_path / "in.ply", table)), up=up)
    return current_root(bpy.context.scene)


def exported(tmp_path, **options):
    bpy.ops.setpiece.export_ply(filepath=str(tmp_path / "out.ply"), **options)
    return PlyData.read(tmp_path / "out.ply", mmap=False)["vertex"].data


def covariances(scales, rotations):
    axes = rotation_matrices(rotations) * scales[:, None]
    return axes @ axes.transpose(0, 2, 1)


@pytest.mark.parametrize("degree", range(4))
@pytest.mark.parametrize("scale", [(2, 2, 2), (-0.5, 0.5, 0.5)], ids=["even", "mirrored"])
def test_an_export_looks_the_same_from_a_camera_that_moved_with_it(tmp_path, degree, scale):
    table = synthetic.splat_table(60, degree, seed=degree)
    placement = Matrix.LocRotScale((1, 2, 3), Euler((0.4, 2.0, -1.1 * degree)), scale)
    bring_in(tmp_path, table).matrix_world = placement
    before, _ = render_table(table, synthetic.camera(0))
    after, _ = render_table(exported(tmp_path), synthetic.camera(0), np.array(placement))
    assert psnr(before, after) > 80


@pytest.mark.parametrize("seed", range(5))
def test_any_affine_map_carries_the_covariances(seed):
    random = np.random.default_rng(seed)
    rotations = np.concatenate([np.eye(4), random.normal(size=(96, 4))])
    rotations /= np.linalg.norm(rotations, axis=1, keepdims=True)
    splats = Splats(
        random.normal(size=(100, 3)), random.uniform(0, 1, (100, 3)), rotations, np.ones(100), np.ones((100, 4, 3))
    )
    matrix = random.normal(size=(4, 4))
    moved, linear = splats.transformed(matrix), matrix[:3, :3]
    assert np.allclose(
        covariances(moved.scales, moved.rotations), linear @ covariances(splats.scales, rotations) @ linear.T
    )


@pytest.mark.parametrize("up", TO_Z_UP)
def test_the_files_up_axis_becomes_z_and_back(tmp_path, up):
    table = synthetic.splat_table(10)
    root = bring_in(tmp_path, table, up)
    file_up = {"Z": (0, 0, 1), "Y": (0, 1, 0), "-Y": (0, -1, 0)}[up]
    assert np.allclose(np.array(root.matrix_basis)[:3, :3] @ file_up, (0, 0, 1), atol=1e-6)
    assert np.allclose(exported(tmp_path, up=up)["y"], table.y, atol=1e-5)


@pytest.mark.parametrize("degree", range(4))
def test_another_library_reads_the_spz(tmp_path, degree):
    gsply = pytest.importorskip("gsply")
    bring_in(tmp_path, synthetic.splat_table(200, degree)).rotation_euler = (0.3, 0.2, 1.0)
    exported(tmp_path, up="Y")
    bpy.ops.setpiece.export_spz(filepath=str(tmp_path / "out.spz"))
    ours, theirs = read_ply(tmp_path / "out.ply"), gsply.read_spz(tmp_path / "out.spz")
    assert np.abs(theirs.means - ours.positions).max() < 2**-12
    assert np.abs(theirs.scales - np.log(ours.scales)).max() < 1 / 31
    assert np.abs((theirs.quats * ours.rotations).sum(1)).min() > 0.9999
    assert np.abs(1 / (1 + np.exp(-theirs.opacities.ravel())) - ours.opacities).max() < 1 / 255
    assert np.abs(theirs.sh0 - ours.harmonics[:, 0]).max() < 0.014
    assert not degree or np.abs(theirs.shN - ours.harmonics[:, 1:]).max() < 1 / 255


@pytest.mark.skipif(bpy.app.version < (5, 3), reason="Blender reads SPZ from 5.3")
def test_blender_reads_the_spz_upright(tmp_path):
    bring_in(tmp_path, table := synthetic.splat_table(200, 1))
    bpy.ops.setpiece.export_spz(filepath=str(tmp_path / "out.spz"))
    bpy.ops.wm.spz_import(filepath=str(tmp_path / "out.spz"))
    before, after = (render_table(splats, synthetic.camera(0))[0] for splats in (table, exported(tmp_path)))
    assert 40 < psnr(before, after) < 80  # quantised, so it is what Blender read that was exported


def test_a_far_shell_fits_in_an_spz(tmp_path):
    gsply = pytest.importorskip("gsply")
    bring_in(tmp_path, synthetic.splat_table(10)).location = (30_000, 0, 0)
    bpy.ops.setpiece.export_spz(filepath=str(tmp_path / "out.spz"))
    assert np.abs(gsply.read_spz(tmp_path / "out.spz").means[:, 0] - 30_000).max() < 1.1


def test_deleted_splats_stay_out(tmp_path):
    obj = parts(bring_in(tmp_path, table := synthetic.splat_table(50, 1)), "SPLATS")[0]
    bpy.context.view_layer.objects.active = obj
    if obj.type == "POINTCLOUD":
        obj.data.attributes.new(".selection", "BOOLEAN", "POINT").data.foreach_set("value", table.x > 0)
    bpy.ops.object.mode_set(mode="EDIT")
    if obj.type == "POINTCLOUD":
        bpy.ops.pointcloud.delete()
    else:
        mesh = bmesh.from_edit_mesh(obj.data)
        bmesh.ops.delete(mesh, geom=[vertex for vertex in mesh.verts if vertex.co.x > 0])
    bpy.ops.object.mode_set(mode="OBJECT")
    assert np.allclose(exported(tmp_path)["f_rest_4"], table.f_rest_4[table.x <= 0], atol=1e-6)


def test_hidden_splats_export_with_their_root_and_the_shell_is_optional(scene, result, tmp_path):
    bpy.ops.setpiece.import_result(directory=str(result))
    current_root(scene).location.x = 10
    assert exported(tmp_path)["x"].min() > 8.9
    assert (len(exported(tmp_path)), len(exported(tmp_path, shell=False))) == (500, 480)


def test_an_export_that_cannot_be_written_says_so(tmp_path):
    bring_in(tmp_path, synthetic.splat_table(5))
    with pytest.raises(RuntimeError, match="Cannot write"):
        bpy.ops.setpiece.export_ply(filepath=str(tmp_path / "nowhere" / "out.ply"))


@pytest.mark.parametrize("options", [{"text": True}, {"byte_order": ">"}], ids=["ascii", "big-endian"])
def test_other_encodings_and_column_orders(tmp_path, options):
    table = synthetic.splat_table(20, 2)
    doubles = np.rec.fromarrays(
        [table[name].astype("f8") for name in table.dtype.names[::-1]], names=table.dtype.names[::-1]
    )
    usual = read_ply(synthetic.write_ply(tmp_path / "usual.ply", table))
    other = read_ply(synthetic.write_ply(tmp_path / "other.ply", doubles, comments=["from elsewhere"], **options))
    assert all(np.allclose(values, vars(other)[name]) for name, values in vars(usual).items())


def test_flat_and_broken_splats(tmp_path):
    table = synthetic.splat_table(20)
    table.x[3], table.opacity[4] = np.nan, np.inf
    splats = read_ply(synthetic.write_ply(tmp_path / "flat.ply", drop_fields(table, "scale_2")))
    assert len(splats) == 19 and splats.opacities.max() == 1 and 0 < splats.scales[:, 2].max() < 1e-3


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "not a PLY"),
        (b"ply\nformat ascii 1.0\n", "cut short"),
        (b"ply\nformat ascii 1.0\nelement vertex 1\nproperty float x\nend_header\n1\n", "plain point cloud"),
        (b"ply\nformat binary_little_endian 1.0\nelement chunk 1\nend_header\n", "holds none"),
        (
            b"ply\nformat binary_little_endian 1.0\nelement vertex 99999999999\nproperty float x\nend_header\n",
            "cut short",
        ),
    ],
)
def test_a_bad_file_is_named_and_adds_nothing(tmp_path, contents, message):
    (tmp_path / "bad.ply").write_bytes(contents)
    with pytest.raises(RuntimeError, match=f"bad.ply.*{message}"):
        bpy.ops.setpiece.import_splats(filepath=str(tmp_path / "bad.ply"))
    assert not bpy.data.objects
