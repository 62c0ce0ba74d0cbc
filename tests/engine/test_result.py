"""The result folder, with stages that only write a few words."""

import errno
import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from setpiece.errors import InputError
from setpiece.result import open_result
from setpiece.schema import MeshFile, Scene, read_scene

FILES = ("plates/a.jpg", "colmap/images.bin", "mesh.glb")


def run(result, word, earlier=None):
    """A job whose every file holds `word`. Gives whether it had to make its stage, and its notices."""
    made = []

    def make(work):
        made.append(word)
        folder.tell(f"about {word}")
        for name in FILES:
            (work / name).parent.mkdir(exist_ok=True)
            (work / name).write_text(word)

    with open_result(result, earlier) as folder:
        stage = folder.stage("all", word, make)
        folder.publish(Scene(1, "", word, (), (), (), MeshFile("mesh.glb", 1), None, (), {}), [stage])
    return bool(made), folder.notices


def words(result):
    return {read_scene(result).quality, *((result / name).read_text() for name in FILES)}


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


def test_an_entry_that_cannot_be_moved_leaves_the_old_result(result, monkeypatch):
    def rename(source, target):
        if source == result / "colmap":
            raise PermissionError(errno.EACCES, "In use")
        os.rename(source, target)  # noqa: PTH104
        return target

    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(PermissionError):
        run(result, "new")
    assert words(result) == {"old"}


def test_files_are_stored_once_and_notices_come_again(result):
    assert run(result, "old") == (False, ["about old"])
    (cached,) = result.glob("cache/*/plates/a.jpg")
    assert cached.samefile(result / "plates/a.jpg")


def test_a_drive_without_hard_links_gets_copies(result, monkeypatch):
    def link(source, target):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", link)
    run(result, "new")
    assert words(result) == {"new"}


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
def test_a_users_file_is_not_deleted_with_an_entry(name, result):
    (result / name).parent.mkdir(exist_ok=True)
    (result / name).write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        run(result, "new")
    assert (result / name).read_text() == "mine" and words(result) == {"old"}


def test_other_files_and_a_deleted_cache_do_not_stand_in_the_way(result):
    for name in ("notes.txt", "plates/.DS_Store", "plates/Thumbs.db"):
        (result / name).write_text("mine")
    run(result, "newer")
    shutil.rmtree(result / "cache")
    run(result, "new")
    assert words(result) == {"new"} and (result / "notes.txt").read_text() == "mine"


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
