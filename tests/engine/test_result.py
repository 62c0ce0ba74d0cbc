"""The result folder, with stages that only write a few words."""

import errno
import itertools
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from setpiece.errors import InputError
from setpiece.process.faults import KEPT, message
from setpiece.result import swap
from setpiece.result.folder import open_result
from setpiece.result.reading import read_scene
from setpiece.schema import MANIFEST_FILE, Camera, Lens, MeshFile, Pinhole, Scene

FILES = ("plates/a.jpg", "colmap/images.bin", "mesh.glb")
CAMERA = Camera("a", 0, ((0, 0, 0, 0),) * 3, None, FILES[0], Pinhole(1, 1, 1, 0, 0))


def run(result, word, earlier=None):
    """A job whose every file holds `word`. Gives whether it had to make its stage, and its notices."""
    made = []

    def make(work):
        made.append(word)
        folder.tell(f"about {word}")
        for name in (*FILES, "notes.npz"):
            (work / name).parent.mkdir(exist_ok=True)
            (work / name).write_text(word)

    with open_result(result, earlier) as folder:
        stage = folder.stage("all", word, make)
        folder.publish(
            Scene(1, "", word, (Lens(1, 1, 1, 1, 0, 0),), (CAMERA,), (), MeshFile("mesh.glb", 1), None, (), {}), [stage]
        )
    return bool(made), folder.notices


def no_link(source, target):
    raise PermissionError(errno.EPERM, "Operation not permitted")


def words(result):
    return {read_scene(result).quality, *((result / name).read_text() for name in FILES)}


def kept(result):
    files = (path for path in result.glob("kept/**/*") if path.is_file())
    return sorted(("/".join(path.relative_to(result).parts[2:]), path.read_text()) for path in files)


def refuse_renames(monkeypatch, refuses):
    def rename(source, target, allowed=os.rename):
        if refuses(Path(source), Path(target)):
            raise PermissionError(errno.EACCES, "Sharing violation", str(source))
        allowed(source, target)

    monkeypatch.setattr(swap, "PAUSES", (0, 0, 0))
    monkeypatch.setattr(os, "rename", rename)


@pytest.fixture
def result(tmp_path):
    run(tmp_path / "result", "old")
    return tmp_path / "result"


def test_a_kill_before_any_rename_leaves_the_old_result_or_the_new(result, tmp_path):
    seen = []
    for step in itertools.count():
        copy = shutil.copytree(result, tmp_path / str(step))
        if not subprocess.run([sys.executable, __file__, copy, str(step)]).returncode:
            break
        for_a_job = shutil.copytree(copy, tmp_path / f"{step}-job")
        (word,) = words(copy)
        seen.append(word)
        with open_result(for_a_job, None):
            assert words(for_a_job) in ({word}, {"new"})
        run(copy, "new")
        assert words(copy) == {"new"}
        assert [path.name[:4] for path in (copy / "cache").iterdir() if path.is_dir()] == ["all-"]
    assert seen == sorted(seen, reverse=True)
    assert seen.count("old") > 2 and seen.count("new") > 8


def test_renames_that_are_refused_at_first_are_tried_again(result, monkeypatch):
    tries = itertools.count(1)
    refuse_renames(monkeypatch, lambda source, target: next(tries) % 3)
    run(result, "new")
    assert words(result) == {"new"} and next(tries) > 20


@pytest.mark.parametrize("refused", ["all-", "ready", "old-plates", "cleared"])
@pytest.mark.parametrize("place", ["result", "first"])
def test_a_rename_that_stays_refused_costs_no_stage(refused, place, result, monkeypatch):
    folder = result.with_name(place)
    with monkeypatch.context() as patch, pytest.raises(PermissionError) as fault:
        refuse_renames(patch, lambda source, target: target.name.startswith(refused))
        run(folder, "new")
    assert KEPT in message(fault.value) and words(result) == {"old"}
    assert run(folder, "new") == (False, ["about new"]) and words(folder) == {"new"}


@pytest.mark.parametrize("name", ["colmap/images.bin", "mesh.glb", "scene.json"])
def test_a_file_that_is_held_open_is_named_and_the_old_result_stays(name, result, monkeypatch):
    held = result / name
    refuse_renames(monkeypatch, lambda source, target: held.is_relative_to(source))  # as Windows does
    with pytest.raises(PermissionError) as fault:
        run(result, "new")
    assert f"({held}). If another program has it open, close it" in message(fault.value)
    assert words(result) == {"old"}


@pytest.mark.parametrize("links", [True, False])
def test_every_file_is_on_the_disk_before_its_folder_is_renamed(links, tmp_path, monkeypatch):
    flushed, checked = set(), []

    def check(source, target):
        for path in (source, *source.glob("**/*")) if source.name.startswith("work.") else ():
            checked.append(path.name)
            assert path.stat().st_ino in flushed or (path.is_dir() and sys.platform == "win32")

    monkeypatch.setattr(os, "fsync", lambda opened: flushed.add(os.fstat(opened).st_ino))
    if not links:
        monkeypatch.setattr(os, "link", no_link)
    refuse_renames(monkeypatch, check)
    run(tmp_path, "new")
    assert checked.count("a.jpg") == checked.count(MANIFEST_FILE) == 2 and "scene.json" in checked
    assert words(tmp_path) == {"new"}


@pytest.mark.parametrize("zeros", [False, True])
def test_whichever_files_a_power_cut_empties_a_rerun_mends_them(zeros, result, tmp_path):
    names = sorted(path.relative_to(result) for path in result.glob("**/*") if path.is_file())
    chance = random.Random(0)
    choices = [names, *([name] for name in names), *(chance.sample(names, chance.randint(2, 9)) for _ in range(15))]
    for number, emptied in enumerate(choices):
        copy = shutil.copytree(result, tmp_path / str(number))
        for name in emptied:
            (copy / name).write_bytes(bytes((copy / name).stat().st_size * zeros))
        assert run(copy, "old")[1] == ["about old"], emptied
        assert words(copy) == {"old"} and not kept(copy)
        assert next(copy.glob("cache/all-*/notes.npz")).read_text() == "old"


def test_a_damaged_scene_is_mended_but_a_newer_one_is_refused(result):
    (result / "scene.json").write_text('{"format": 99, "setpiece": "9.0"}')
    with pytest.raises(InputError, match="newer Setpiece"):
        run(result, "new")
    (result / "scene.json").write_text('{"format": 1, "setp')
    run(result, "new")
    assert words(result) == {"new"} and kept(result) == [("scene.json", '{"format": 1, "setp')]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("word", ["old", "new"])
@pytest.mark.parametrize("how", ["in place", "replaced", "without a cache"])
def test_an_edited_file_is_kept_and_the_notice_says_where(name, word, how, result):
    if how == "replaced":
        (result / name).unlink()
    if how == "without a cache":
        shutil.rmtree(result / "cache")
    for edit in ("first", "second"):
        (result / name).write_text(edit)
        notice = run(result, word)[1][-1]
        assert (result / re.search(r"kept/\S+", notice)[0] / name).read_text() == edit and name in notice
        assert words(result) == {word} and read_scene(result).notices == (notice,)
    assert run(result, "newer")[1] == ["about newer"]
    assert kept(result) == [(name, "first"), (name, "second")]


def test_an_edited_mesh_that_stays_for_one_job_is_still_kept_by_the_next(result):
    (result / "mesh.glb").write_text("sculpted")
    with open_result(result, None) as folder:
        folder.publish(folder.scene(), [])
    assert (result / "mesh.glb").read_text() == "sculpted" and not kept(result)
    run(result, "new")
    assert kept(result) == [("mesh.glb", "sculpted")]


def test_a_swap_that_never_began_does_not_take_a_later_edit_with_it(result):
    (result / "cache/ready").mkdir()
    (result / "mesh.glb").write_text("sculpted")
    run(result, "new")
    assert kept(result) == [("mesh.glb", "sculpted")]


def test_files_are_stored_once_and_notices_come_again(result):
    assert run(result, "old") == (False, ["about old"])
    (cached,) = result.glob("cache/*/plates/a.jpg")
    assert cached.samefile(result / "plates/a.jpg")


def test_an_edit_reaches_neither_a_rerun_nor_another_result(result, tmp_path):
    assert run(tmp_path / "before", "old", result) == (False, ["about old"])
    was = (plate := result / "plates/a.jpg").stat()
    plate.write_text("odd")
    os.utime(plate, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert run(tmp_path / "after", "old", result)[0]
    assert run(result, "old")[0]
    assert words(result) == words(tmp_path / "before") == words(tmp_path / "after") == {"old"}


def test_an_edit_during_a_job_reaches_no_later_stage(result):
    with open_result(result, None) as folder:
        folder.stage("all", "old", pytest.fail)
        with pytest.raises(InputError, match="was edited"):
            folder.stage("later", 0, lambda work: os.utime(result / "plates/a.jpg", (0, 0)))
    assert not any(result.glob("cache/later*"))


@pytest.mark.parametrize("name", ["plates/painted.psd", "shot/take1.mov", "splats.ply"])
@pytest.mark.parametrize("cache", [True, False])
def test_a_users_file_is_not_deleted_with_an_entry(name, cache, result):
    if not cache:
        shutil.rmtree(result / "cache")
    (result / name).parent.mkdir(exist_ok=True)
    (result / name).write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        run(result, "new")
    assert (result / name).read_text() == "mine" and words(result) == {"old"}


def test_other_files_and_a_deleted_cache_do_not_stand_in_the_way(result):
    for name in (names := ("notes.txt", "plates/.hidden.psd", "plates/Thumbs.db")):
        (result / name).write_text("mine")
    run(result, "newer")
    shutil.rmtree(result / "cache")
    run(result, "new")
    assert words(result) == {"new"} and {(result / name).read_text() for name in names} == {"mine"}


def test_a_deleted_mesh_is_not_carried_over(result):
    (result / "mesh.glb").unlink()
    with open_result(result, None) as folder:
        assert folder.scene().mesh is None


def test_a_folder_left_before_its_tag_was_written_is_taken_but_anothers_cache_is_not(tmp_path):
    for name in ("ours/cache/CACHEDIR.TAG", "theirs/cache/work.1"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    assert run(tmp_path / "ours", "new")[0]
    with pytest.raises(InputError, match="not a Setpiece result"):
        run(tmp_path / "theirs", "new")


if __name__ == "__main__":
    renames = itertools.count()
    sys.addaudithook(
        lambda name, _: name == "os.rename" and next(renames) == int(sys.argv[2]) and os.kill(os.getpid(), 9)
    )
    run(Path(sys.argv[1]), "new")
