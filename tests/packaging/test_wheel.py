"""The engine as a Python package, outside the checkout. Its libraries are borrowed from this environment."""

import contextlib
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from setpiece import doctor
from setpiece.blend import BlendSaver, find_blender
from setpiece.errors import InputError
from setpiece.install.plan import interpreter_in

PIP = [sys.executable, "-m", "pip"]


def install(requirement, folder):
    venv.create(folder, symlinks=True)
    subprocess.run([*PIP, "--python", interpreter_in(folder), "install", "-q", "--no-deps", requirement], check=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    assert any((site / "setpiece").rglob("*.safetensors")) and (site / "setpiece/addon/save_blend.py").exists()
    assert (site / "setpiece/py.typed").exists()
    return interpreter_in(folder).with_name("setpiece")


@pytest.mark.slow
def test_a_built_wheel_reconstructs_and_saves_a_blend(checkout, sample_photos, tmp_path):
    subprocess.run([*PIP, "wheel", "-q", "--no-deps", "-w", tmp_path, checkout], check=True)
    program = install(next(tmp_path.glob("*.whl")), tmp_path / "environment")
    photos = sorted(sample_photos.iterdir())[:4]
    options = ["--quality=draft", "--only=mesh", "--blend", "new folder/shot.blend"]
    subprocess.run([program, "reconstruct", *photos, "-o", "result", *options], cwd=tmp_path, check=True)
    look = (
        "import bpy, sys; bpy.ops.wm.open_mainfile(filepath=sys.argv[1]); scene = bpy.context.scene;"
        "print(len(scene.objects), scene.view_settings.view_transform, bpy.data.images[scene.camera.name].filepath)"
    )
    said = subprocess.check_output([sys.executable, "-c", look, tmp_path / "new folder/shot.blend"], text=True)
    assert "7 Standard //../result/plates/" in said.replace("\\", "/")


@pytest.mark.slow
def test_a_git_url_installs_a_healthy_engine(checkout, tmp_path):
    program = install(f"git+{checkout.as_uri()}", tmp_path / "environment")
    assert "No problems found" in subprocess.check_output([program, "doctor"], cwd=tmp_path, text=True)


def test_the_doctor_names_a_broken_library(monkeypatch, capsys):
    monkeypatch.setattr(doctor, "CHECKS", {"Sound": "print(1.5)", "Broken": "import not_installed"})
    assert doctor.main() == 1
    said = capsys.readouterr().out
    assert "Sound: 1.5" in said and "Problem: The check of Broken failed: ModuleNotFoundError" in said


def test_a_missing_blender_is_named(monkeypatch, tmp_path):
    with pytest.raises(InputError, match="nowhere is not a program"):
        find_blender(tmp_path / "nowhere")
    monkeypatch.setattr(shutil, "which", lambda name: None)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(InputError, match="needs Blender"):
        find_blender(None)


def test_a_blender_that_saves_nothing_is_reported(tmp_path):
    saver = BlendSaver(find_blender(None))
    with contextlib.closing(saver), pytest.raises(InputError, match=r"did not save .*\.blend: .*not a Setpiece result"):
        saver.save(tmp_path, tmp_path / "shot.blend")
