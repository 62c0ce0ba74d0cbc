"""The private engine's set-up, with one tiny library and a `warm` that only reports."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
import zipfile

import pytest

from setpiece.install.locks import Wheel, this_lock_name
from setpiece.install.plan import interpreter_in

WARM = """
import json, os, time, tiny
print(json.dumps({"event": "progress", "stage": "", "fraction": 0.5, "overall": 0.5, "seconds_left": None}))
while beat := os.environ.get("HEARTBEAT"):
    open(beat, "a").write(".")
    time.sleep(0.01)
"""


class Extension:
    """The small zip, unpacked, beside a folder that stands for the package index."""

    def __init__(self, repository, folder):
        self.home, self.user, self.index = folder / "my extension é", folder / "user é", folder / "index"
        zipfile.ZipFile(next(repository.glob("*.zip"))).extractall(self.home)
        (self.home / "backend/setpiece/__main__.py").write_text(WARM)
        self.index.mkdir()
        self.release("1.0")

    def release(self, version):
        path, info = self.index / f"tiny-{version}-py3-none-any.whl", f"tiny-{version}.dist-info"
        with zipfile.ZipFile(path, "w") as wheel:
            wheel.writestr("tiny.py", f"VERSION = {version}")
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: tiny\nVersion: {version}\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/RECORD", "")
        locked = Wheel("tiny", version, hashlib.sha256(path.read_bytes()).hexdigest(), path.name, path.stat().st_size)
        (self.home / "wheels" / this_lock_name("cpu")).write_text(locked.line())
        return path

    def start(self, *flags, **variables):
        command = [sys.executable, "-m", "setpiece.install", self.user, self.home / "wheels", "cpu", *flags]
        variables = os.environ | {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": self.index.as_uri()} | variables
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.home / "backend", env=variables, **pipes)

    def set_up(self, *flags):
        """The stages that it went through, and then why it failed if it did."""
        with self.start(*flags) as process:
            events = [json.loads(line) for line in process.stdout]
            assert (process.wait() == 0) == all(event["event"] == "progress" for event in events)
        return list(dict.fromkeys(event.get("text") or event["stage"].split()[0] for event in events))

    def library_version(self):
        code = "import setpiece, tiny; print(tiny.VERSION)"
        return subprocess.check_output([interpreter_in(self.user / "engine"), "-I", "-c", code], text=True).strip()


@pytest.fixture
def extension(repository, tmp_path):
    return Extension(repository, tmp_path)


def test_it_downloads_only_when_allowed_and_redoes_only_what_changed(extension):
    assert extension.set_up() == ["The engine's libraries have to be downloaded first."]
    assert extension.set_up("--online") == ["Downloading", "Installing", "Compiling"]
    assert extension.set_up() == []

    (extension.home / "backend/setpiece/new.py").touch()  # the add-on was updated
    assert extension.set_up() == ["Compiling"]

    interpreter_in(extension.user / "engine").unlink()  # Blender was updated
    assert extension.set_up() == [] and extension.library_version() == "1.0"

    shutil.move(extension.release("2.0"), extension.home / "wheels")  # a full zip with newer libraries
    assert extension.set_up() == ["Installing", "Compiling"] and extension.library_version() == "2.0"
    assert extension.set_up("--afresh") == ["Installing", "Compiling"]


def test_a_wheel_with_the_wrong_hash_is_refused_and_the_old_engine_stays(extension):
    extension.set_up("--online")
    with zipfile.ZipFile(extension.release("2.0"), "a") as wheel:
        wheel.writestr("extra.py", "")
    assert "DO NOT MATCH THE HASHES" in extension.set_up("--online")[-1]
    assert extension.library_version() == "1.0"


def test_cancelling_ends_its_children_and_the_next_run_goes_on(extension, tmp_path):
    beat = tmp_path / "beat"
    with extension.start("--online", HEARTBEAT=str(beat)) as process:
        while not beat.exists():
            assert process.poll() is None
            time.sleep(0.05)
        assert "Another Blender" in extension.set_up()[0]
        process.stdin.close()
        process.wait(30)
    beats = beat.read_text()
    assert extension.set_up() == ["Compiling"]
    assert beat.read_text() == beats
