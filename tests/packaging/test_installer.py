"""The private engine's set-up, with one tiny library and a `warm` that only reports."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time
import zipfile
from pathlib import Path

import pytest

from setpiece.errors import InputError
from setpiece.install.locks import Wheel, this_lock_name
from setpiece.install.plan import interpreter_in
from setpiece.install.unpack import check_room, unpack

WARM = """
import json, os, sys, time, tiny
assert sys.flags.utf8_mode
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


def test_a_damaged_wheel_in_a_full_zip_is_refused_and_the_old_engine_stays(extension):
    extension.set_up("--online")
    wheel = extension.release("2.0")
    (extension.home / "wheels" / wheel.name).write_bytes(wheel.read_bytes()[:-1])
    assert f"{wheel.name} is damaged" in extension.set_up()[-1]
    assert extension.library_version() == "1.0"


def test_an_engine_with_everything_in_site_packages_goes_on_and_is_replaced_whole(extension):
    """As version 0.1 made them."""
    extension.set_up("--online")
    site = Path(sysconfig.get_path("purelib", "venv", {"base": extension.user / "engine"}))
    shutil.rmtree(site)
    (extension.user / "lib").rename(site)
    (site / "setpiece/__main__.py").write_text("raise SystemExit('the old code ran')")
    (extension.home / "backend/setpiece/new.py").touch()
    assert extension.set_up() == ["Compiling"] and extension.library_version() == "1.0"

    shutil.move(extension.release("2.0"), extension.home / "wheels")
    assert extension.set_up() == ["Installing", "Compiling"] and extension.library_version() == "2.0"
    assert [path.parent.name for path in extension.user.rglob("tiny.py")] == ["lib"]


def test_a_wheel_is_unpacked_without_what_the_engine_never_reads(tmp_path):
    kept = {name: name for name in ("torch/bin/tool", "a-1.dist-info/METADATA", "a-1.dist-info/licenses/LICENSE")}
    kept |= {"a-1.data/platlib/b/c.dll": "b/c.dll", "a-1.data/data/Scripts/msvcp140.dll": "msvcp140.dll"}
    left = ["torch/include/a.h", "a-1.dist-info/licenses/third_party/b/LICENSE", "a-1.data/scripts/a", "a-1.data/"]
    with zipfile.ZipFile(tmp_path / "a.whl", "w") as wheel:
        for name in (*kept, *left):
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o755 if name.endswith("tool") else 0o644) << 16
            wheel.writestr(member, name)
    unpack(tmp_path / "a.whl", lib := tmp_path / "lib")
    assert {path.read_text(): path.relative_to(lib).as_posix() for path in lib.rglob("*") if path.is_file()} == kept
    assert os.access(lib / "torch/bin/tool", os.X_OK)


def test_a_folder_too_deep_for_windows_is_refused_with_the_remedy(tmp_path, monkeypatch):
    check_room(tmp_path / "lib")
    assert not any((tmp_path / "lib").iterdir())

    def refuse(path):
        raise FileNotFoundError(2, "The system cannot find the path specified")

    monkeypatch.setattr(Path, "touch", refuse)
    with pytest.raises(InputError, match="LongPathsEnabled"):
        check_room(tmp_path / "lib")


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
