"""The .blend files that the engine saves, as an artist opens them and works in them."""

import shutil
import sys

import bpy
import pytest
import synthetic_shot
from bl_ext.user_default.setpiece.addon import api
from bl_ext.user_default.setpiece.addon.scene.imports import plates, result_of, roots
from bl_ext.user_default.setpiece.addon.scene.paths import absolute
from bl_ext.user_default.setpiece.backend.setpiece.export.blend import BlendSaver


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("homes") / f"{'long-' * 16}username"  # longer than the paths that replace it
    home.mkdir()
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HOME", "USERPROFILE"):
            patch.setenv(name, str(home))
        yield home


@pytest.fixture(scope="module")
def save(home):
    saver = BlendSaver([sys.executable, "-P"])
    yield saver.save
    saver.close()


def shown(blend):
    """The bytes of the plates that the file shows."""
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    (root,) = roots(bpy.context.scene)
    return [absolute(background.image.filepath).read_bytes() for background in plates(root)]


@pytest.mark.parametrize("compress", [False, True])
def test_a_file_that_was_worked_in_is_never_replaced(compress, save, result, tmp_path):
    blend = tmp_path / "a.blend"
    assert save(result, blend) == save(result, blend) == blend
    shown(blend)
    bpy.context.scene.frame_end = 77
    bpy.ops.wm.save_mainfile(compress=compress)
    work = {path: path.read_bytes() for path in tmp_path.glob("*.blend*")}
    assert save(result, blend) == save(result, blend) == tmp_path / "a.2.blend"
    assert {path: path.read_bytes() for path in tmp_path.glob("*.blend*") if path.name != "a.2.blend"} == work
    assert len(list(result.glob("kept/*"))) == 1


def test_a_file_and_those_saved_from_it_keep_their_plates_and_cameras(save, shot, tmp_path):
    before = shown(save(shot, tmp_path / "a.blend"))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "mine.blend"))
    for entry in set(shot.iterdir()) - {shot / "kept"}:  # as a job on other footage does
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    other = synthetic_shot.write_shot(tmp_path / "other", range(1, 4), photos=0)
    shutil.copytree(other, shot, dirs_exist_ok=True)
    assert shown(save(shot, tmp_path / "a.blend")) != before == shown(tmp_path / "mine.blend")
    (root,) = roots(bpy.context.scene)
    export = api.export(root, tmp_path, ["chan", "colmap", "plates"])
    assert len((export / "shot.chan").read_text().splitlines()) == len(list(export.glob("shot/plate.*"))) == 6


def test_a_plate_painted_under_one_file_stays_there_and_reaches_no_new_one(save, result, tmp_path):
    clean = shown(save(result, tmp_path / "a.blend"))
    painted = absolute(plates(roots(bpy.context.scene)[0])[0].image.filepath)
    painted.unlink()
    painted.write_bytes(b"painted")
    assert shown(save(result, tmp_path / "b.blend")) == clean
    assert shown(tmp_path / "a.blend") == [b"painted", *clean[1:]]


@pytest.mark.parametrize("place", ["home/p/shot/a.blend", "home/p/a.blend", "home/scenes/a.blend", "away/a.blend"])
def test_no_file_holds_the_home_folder(place, save, home, shot, tmp_path):
    result = shutil.copytree(shot, home / "p/shot", dirs_exist_ok=True)
    top, rest = place.split("/", 1)
    blend = save(result, (home if top == "home" else tmp_path) / rest)
    data = blend.read_bytes()
    assert data.startswith(b"BLENDER") and b"username" not in data
    assert all(shown(blend)) and result_of(roots(bpy.context.scene)[0])


def test_nor_does_a_first_save_leave_it_behind_a_plates_path(home, result):
    api.import_result(shutil.copytree(result, home / "yard"))
    bpy.ops.wm.save_as_mainfile(filepath=str(home / "first.blend"), compress=False)
    assert b"username/yard" not in (home / "first.blend").read_bytes()
