"""Real jobs under real faults."""

import errno
import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from tiny_jobs import DRAFT, command, contents, descendant, have_ended, write_photos

from setpiece.cli.main import main
from setpiece.errors import InputError
from setpiece.pipeline.stages import STAGES
from setpiece.process.faults import Crashed
from setpiece.process.worker import Worker
from setpiece.result.reading import read_scene

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The signals and limits are Linux's.")

# The command, but it stands still once a stage has written its files and before they count.
PAUSED = """
import sys, time
from setpiece.cli import main as cli
def listen(event):
    if (getattr(event, "stage", None), getattr(event, "fraction", None)) == (sys.argv[1], 1):
        print(flush=True)
        time.sleep(600)
cli._print_line = listen
cli.main(["reconstruct", "--json", *sys.argv[2:]])
"""
SERVANT = "from setpiece.process.worker import *; serve(lambda code, listen: exec(code))"


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"))


@pytest.fixture(scope="module")
def earlier(photos, tmp_path_factory):
    """Of three of the photos, so that a job on all four has every stage to do."""
    result = tmp_path_factory.mktemp("earlier")
    assert main(["reconstruct", *map(str, sorted(photos.iterdir())[:3]), "-o", str(result), "--only=cameras"]) == 0
    return result


@pytest.fixture
def result(earlier, photos, tmp_path):
    """After the test, the photos are as they were."""
    before = contents(photos)
    yield shutil.copytree(earlier, tmp_path / "result")
    assert contents(photos) == before


def start(*words):
    return subprocess.Popen(command("reconstruct", *words), stderr=subprocess.PIPE, text=True)


def limited(limit, *words):
    line = ["sh", "-c", f'ulimit {limit}; exec "$@"', "sh", *command("reconstruct", *words)]
    return subprocess.run(line, capture_output=True, text=True, timeout=300)


def assert_plain(code, said, cause):
    assert code == 1
    assert said.splitlines()[-1].startswith("setpiece: ") and cause in said.splitlines()[-1]
    assert said.count("setpiece: ") == 1 and "Traceback" not in said


@pytest.mark.slow
def test_a_kill_in_each_stage_costs_only_that_stage(earlier, result, photos):
    finished = {}
    for stage in STAGES:
        words = [
            sys.executable,
            "-c",
            PAUSED,
            stage.label,
            photos,
            "-o",
            result,
            *DRAFT,
        ]
        with subprocess.Popen(words, stdout=subprocess.PIPE) as job:
            assert job.stdout.readline()
            children = psutil.Process(job.pid).children(recursive=True)
            job.kill()
        assert have_ended(children) and contents(result) == contents(earlier)
        now = {
            path: path.stat().st_ino
            for path in result.glob("cache/*-*")
            if not (earlier / "cache" / path.name).exists()
        }
        assert finished.items() <= now.items()
        finished = now
    assert main(["reconstruct", str(photos), "-o", str(result), *DRAFT]) == 0
    assert set(read_scene(result).seconds) & {stage.name for stage in STAGES} == {STAGES[-1].name}
    assert not any(result.glob("cache/work*"))


@pytest.mark.parametrize(
    ("victim", "number", "cause"), [("job", 9, None), ("job", 15, "Stopped"), ("solver", 9, "memory")]
)
def test_a_signal_during_the_solve(victim, number, cause, earlier, result, photos):
    with start(photos, "-o", result, "--only=cameras") as job:
        solver = descendant(job.pid, "solver_process")
        {"job": job, "solver": solver}[victim].send_signal(number)
        said = job.stderr.read()
    assert have_ended([solver]) and contents(result) == contents(earlier)
    if cause:
        assert_plain(job.returncode, said, cause)
        assert not any(result.glob("cache/work*"))


def test_blender_ends_with_a_killed_job_and_the_old_blend_stays(result, photos, tmp_path):
    (blend := tmp_path / "shot.blend").write_text("mine")
    with start(*sorted(photos.iterdir())[:3], "-o", result, "--only=cameras", "--blend", blend) as job:
        blender = descendant(job.pid, "save_blend")
        job.kill()
    assert have_ended([blender])
    assert blend.read_text() == "mine"


def test_a_second_job_on_one_output_is_refused_and_the_first_finishes(result, photos, capsys):
    with start(photos, "-o", result, "--only=cameras") as job:
        solver = descendant(job.pid, "solver_process")
        solver.send_signal(signal.SIGSTOP)
        try:
            assert main(["reconstruct", str(photos), "-o", str(result)]) == 2
        finally:
            solver.send_signal(signal.SIGCONT)
        job.stderr.read()
    assert "Another job" in capsys.readouterr().err
    assert job.returncode == 0 and len(read_scene(result).cameras) == 4


@pytest.mark.parametrize("room", [pytest.param(8, marks=pytest.mark.slow), 120])  # the second ends in pycolmap's hands
def test_a_full_disk(room, earlier, photos, tmp_path):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-Urm", "true"]).returncode:
        pytest.skip("A small disk of our own needs user namespaces.")
    script = f"""mkdir disk && mount -t tmpfs -o size=8m none disk && cp -a "$0" disk/result || exit 77
        head -c {room}k /dev/zero > disk/room; cat /dev/zero > disk/rest 2> /dev/null; rm disk/room
        "$@"; code=$?; cp -a disk/result after; exit $code"""
    job = command("reconstruct", photos, "-o", "disk/result", "--only=cameras")
    words = ["unshare", "-Urm", "sh", "-c", script, earlier, *job]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    if done.returncode == 77:
        pytest.skip("This system lets nobody mount a small disk.")
    assert_plain(done.returncode, done.stderr, "The disk is full")
    assert contents(tmp_path / "after") == contents(earlier)
    assert sorted(os.listdir(tmp_path / "after/cache")) == sorted(os.listdir(earlier / "cache"))  # noqa: PTH208


@pytest.mark.slow
def test_a_limit_on_the_size_of_files(earlier, result, photos):
    done = limited("-f 160", photos, "-o", result, "--only=cameras")
    assert_plain(done.returncode, done.stderr, "Finished stages are kept")
    assert contents(result) == contents(earlier)


@pytest.mark.parametrize("megabytes", [200, pytest.param(500, marks=pytest.mark.slow)])
def test_capped_memory(megabytes, earlier, result, photos):
    done = limited(f"-v {megabytes * 1024}", photos, "-o", result, *DRAFT)
    assert_plain(done.returncode, done.stderr, "memory")
    assert contents(result) == contents(earlier)


@pytest.mark.parametrize(
    ("code", "kind", "text"),
    [
        ("open('/dev/full', 'wb', 0).write(b'1')", OSError, os.strerror(errno.ENOSPC)),
        ("bytes(1 << 60)", MemoryError, "MemoryError"),
        ("raise InputError('Bad\\nname')", InputError, "^Bad\nname$"),
        ("print('half a line', end=''); {}['key']", RuntimeError, "KeyError"),
        ("print('last words', flush=True); os._exit(3)", Crashed, r"\(code 3\): last words"),
    ],
)
def test_a_childs_fault_reaches_the_parent_as_such_and_the_next_request_is_served(code, kind, text, tmp_path):
    worker = Worker("It", [sys.executable, "-c", SERVANT])
    with pytest.raises(kind, match=text):
        worker.ask(code)
    worker.ask(f"Path({str(tmp_path)!r}, str(os.getpid())).touch()")
    process = psutil.Process(int(next(tmp_path.iterdir()).name))
    worker.close()
    assert not process.is_running()
