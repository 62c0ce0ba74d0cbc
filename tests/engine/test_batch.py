import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import filelock
import psutil
import pytest
from tiny_jobs import command, contents, descendant, have_ended, wait_for, write_photos, write_strangers

from setpiece import Engine, InputError, Options, find_jobs, read_scene, run_batch
from setpiece.batch.one_shot import run_shot
from setpiece.cli.main import main
from setpiece.events import Progress
from setpiece.result.wording import without_home

CAMERAS = {"only": ("cameras",)}
BROKEN = {"sh03": "holds no", "sh11": "share", "sh17": "sh17.mp4"}


def summary(output):
    return json.loads((output / "summary.json").read_text())


def test_one_solver_and_one_blender_serve_all_shots_and_a_crash_stops_only_its_own(tmp_path):
    for name in "abcd":
        write_photos(tmp_path / "shots" / name)
    helpers, seen = [], []

    def listen(event):
        if isinstance(event, Progress) and len(seen) == 2 and not helpers:
            helpers.extend(psutil.Process().children(recursive=True))
            descendant(os.getpid(), "engine_process").kill()

    def note(outcome):
        seen.append({child.pid for child in psutil.Process().children(recursive=True)} - others)

    others = {child.pid for child in psutil.Process().children(recursive=True)}
    outcomes = run_batch(
        find_jobs(tmp_path / "shots", **CAMERAS), out := tmp_path / "out", listen=listen, on_outcome=note
    )
    assert [outcome.status for outcome in outcomes] == ["done", "done", "failed", "done"]
    assert "was killed" in outcomes[2].reason
    assert seen[0] == seen[1] and len(seen[0]) == 3
    assert have_ended([child for child in helpers if child.pid not in others])
    assert not any(map(psutil.pid_exists, seen[3]))
    assert (out / "a/colmap/images.bin").read_bytes() == (out / "b/colmap/images.bin").read_bytes()

    look = "import bpy, os, sys; bpy.ops.wm.open_mainfile(filepath=sys.argv[1]); print(len(bpy.data.cameras), "
    look += "{image.filepath[:9] for image in bpy.data.images}, flush=True); os._exit(0)"
    assert "4 {'//kept/d-'}" in subprocess.check_output([sys.executable, "-c", look, out / "d/d.blend"], text=True)


def test_a_rerun_does_what_changed_and_never_overwrites_an_edited_blend(tmp_path):
    photos, result = write_photos(tmp_path / "shots/a"), tmp_path / "out/a"
    (job,) = find_jobs(tmp_path / "shots", **CAMERAS)

    with Engine() as engine:

        def run(job):
            outcome = run_shot(engine, job, result, True, lambda event: None)
            return outcome.status, outcome.blend.name

        assert run(job) == ("done", "a.blend")
        (result / "a.blend").unlink()
        scene = (result / "scene.json").stat().st_ino
        assert run(job) == ("done", "a.blend") and (result / "scene.json").stat().st_ino == scene
        next(result.glob("plates/*")).unlink()
        assert run(job) == ("done", "a.blend") and len(list(result.glob("plates/*"))) == 4

        whole = contents(result).keys()
        for emptied in (["a.blend"], ["colmap/images.bin"], ["scene.json"], whole):
            for name in emptied:
                (result / name).write_bytes(b"")
            assert run(job) == ("done", "a.blend")
            assert contents(result).keys() == whole and all(contents(result).values())

        (result / "a.blend").write_text("an artist's work")
        (photos / ".DS_Store").touch()
        shutil.rmtree(result / "cache")
        job = replace(job, inputs=(photos.rename(tmp_path / "moved"),))
        before = contents(result)
        assert run(job) == ("skipped", "a.blend") and contents(result) == before

        (tmp_path / "moved/3.png").unlink()
        assert run(job) == ("done", "a.2.blend") and len(read_scene(result).cameras) == 3
        assert run(replace(job, options=Options("high", **CAMERAS))) == ("done", "a.2.blend")
        assert (result / "a.blend").read_text() == "an artist's work"


def test_names_stay_text_in_the_summary(tmp_path, capsys):
    (tmp_path / "shots/a\x1b[2J\nb").mkdir(parents=True)
    assert main(["batch", str(tmp_path / "shots"), "-o", str(tmp_path / "out"), "--no-blend"]) == 1
    assert summary(tmp_path / "out")["shots"][0]["name"] == "a\x1b[2J\nb"
    for text, lines in (((tmp_path / "out/summary.txt").read_text(), 3), (capsys.readouterr().err, 2)):
        assert r"a\x1b[2J\nb  failed" in text and "\x1b" not in text and len(text.splitlines()) == lines


def test_the_summary_holds_no_home_folder_and_an_emptied_one_is_written_anew(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home := tmp_path / "a [user]"))
    (home / "shots/a").mkdir(parents=True)
    for _ in range(2):
        run_batch(find_jobs(home / "shots"), home / "out", blend=False)
        assert summary(home / "out")["shots"][0]["reason"].startswith(f"{Path('~/shots/a')} holds no")
        assert not any(b"[user]" in data for data in contents(home / "out").values())
        (home / "out/summary.json").write_bytes(b"")
    others = f"{home}2/a, {home}.old/a and /backup{home}"
    assert without_home(f"({home}), {others}. In {home}.") == f"(~), {others}. In ~."


def test_an_output_that_is_in_use_is_refused(tmp_path):
    (tmp_path / "shots/a").mkdir(parents=True)
    jobs = find_jobs(tmp_path / "shots")
    with pytest.raises(InputError, match="A result would go where"):
        run_batch(jobs, tmp_path / "shots")
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="Another batch"):
        run_batch(jobs, tmp_path)
    (tmp_path / "summary.txt").write_text("mine")
    with pytest.raises(InputError, match=r"summary\.txt is not"):
        run_batch(jobs, tmp_path)
    assert (tmp_path / "summary.txt").read_text() == "mine"


@pytest.fixture
def twenty(tmp_path):
    for name in {f"sh{number:02}" for number in range(20)} - set(BROKEN):
        write_photos(tmp_path / "shots" / name)
    (tmp_path / "shots/sh03").mkdir()
    write_strangers(tmp_path / "shots/sh11")
    (tmp_path / "shots/sh17.mp4").write_bytes(b"\0\0\0\x18ftypmp42")
    return command("batch", tmp_path / "shots", "-o", tmp_path / "out", "--only=cameras")


def assert_seventeen(output):
    shots = summary(output)["shots"]
    reasons = {shot["name"]: shot["reason"] for shot in shots if shot["status"] == "failed"}
    assert len(shots) == 20 and reasons.keys() == BROKEN.keys()
    for name, cause in BROKEN.items():
        assert cause in reasons[name] and reasons[name] in (output / "summary.txt").read_text()
    assert len([path for path in output.iterdir() if path.is_dir()]) == 17
    for shot in (shot for shot in shots if shot["name"] not in BROKEN):
        assert len(read_scene(output / shot["result"]).cameras) == 4 and (output / shot["blend"]).stat().st_size


@pytest.mark.slow
def test_twenty_shots_of_which_three_are_broken_with_a_stop_on_the_way(twenty, tmp_path):
    with subprocess.Popen(twenty, stderr=subprocess.PIPE, text=True) as batch:
        assert any("sh05" in line for line in batch.stderr)
        helpers = psutil.Process(batch.pid).children(recursive=True)
        batch.terminate()
        assert "Stopped" in batch.stderr.read()
    assert have_ended(helpers) and (done := summary(tmp_path / "out")["done"]) < 17
    assert subprocess.run(twenty).returncode == 1
    assert summary(tmp_path / "out")["skipped"] >= done >= 5
    assert_seventeen(tmp_path / "out")


@pytest.mark.slow
def test_the_same_on_two_workers_of_which_one_is_killed(twenty, tmp_path):
    distributed = pytest.importorskip("distributed")
    quiet = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=0, **quiet) as cluster:
        words = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny"]
        words += ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0", "--nthreads=1"]
        workers = [psutil.Popen([*words, f"--local-directory={tmp_path}"]) for _ in range(2)]
        try:
            wait_for(lambda: len(cluster.scheduler.workers) == 2)
            with subprocess.Popen([*twenty, "--cluster", cluster.scheduler_address]) as batch:
                descendant(workers[0].pid, "save_blend")  # it has reached the end of a shot
                solver = descendant(workers[0].pid, "solver_process")
                wait_for(
                    lambda: solver.status() == psutil.STATUS_RUNNING or solver.cpu_percent(0.05)
                )  # and is in another
                helpers = workers[0].children(recursive=True)
                workers[0].kill()
            assert batch.returncode == 1 and have_ended(helpers) and not workers[1].children()
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert_seventeen(tmp_path / "out")
