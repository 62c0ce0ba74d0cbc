"""The engine as a Python package, outside the checkout."""

import contextlib
import importlib.metadata
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import av
import pytest

from setpiece.cli import doctor
from setpiece.errors import InputError
from setpiece.export.blend import BlendSaver, find_blender
from setpiece.install.plan import interpreter_in
from setpiece.result.reading import read_scene

PIP = [sys.executable, "-m", "pip"]


def install(folder, *requirements):
    """Gives the `setpiece` program."""
    venv.create(folder, symlinks=True)
    subprocess.run(
        [*PIP, "--python", interpreter_in(folder), "install", "-q", "--no-compile", *requirements], check=True
    )
    package = site_packages(folder) / "setpiece"
    assert any(package.rglob("*.safetensors")) and (package / "addon/save_blend.py").exists()
    assert (package / "py.typed").exists()
    return interpreter_in(folder).with_name("setpiece")


def site_packages(folder):
    return Path(sysconfig.get_path("purelib", "venv", {"base": folder}))


def lend_libraries(folder):
    """What that environment lacks, it finds in this one."""
    (site_packages(folder) / "libraries.pth").write_text(sysconfig.get_path("purelib"))


def write_short_clip(source, target, frames=12, step=3):
    with av.open(source) as whole, av.open(target, "w") as short:
        stream = short.add_stream("libx264", 24, {"crf": "14"}, width=480, height=270)
        for index, frame in zip(range(frames * step), whole.decode(video=0), strict=False):
            if index % step == 0:
                short.mux(stream.encode(av.VideoFrame.from_image(frame.to_image())))
        short.mux(stream.encode())


@pytest.fixture(scope="module")
def wheel(checkout, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([*PIP, "wheel", "-q", "--no-deps", "-w", folder, checkout], check=True)
    return next(folder.glob("*.whl"))


@pytest.mark.slow
def test_the_wheel_works_with_the_newest_libraries_and_saves_a_blend(wheel, sample_photos, tmp_path):
    """PyTorch alone is held at this environment's version: PyPI's newest for Linux brings gigabytes of CUDA."""
    program = install(tmp_path / "newest", wheel, f"torch=={importlib.metadata.version('torch')}")
    job = ["reconstruct", *sorted(sample_photos.iterdir())[:4], "-o", "result", "--quality=draft"]
    subprocess.run([program, *job], cwd=tmp_path, check=True)
    scene = read_scene(tmp_path / "result")
    assert len(scene.cameras) == 4 and scene.mesh.triangles > 1000 and scene.splats.count > 1000
    write_short_clip(sample_photos.with_name("walk.mp4"), tmp_path / "clip.mp4")
    subprocess.run([program, "reconstruct", "clip.mp4", "-o", "shot", "--only=cameras"], cwd=tmp_path, check=True)
    assert len(read_scene(tmp_path / "shot").shot.frames) == 12
    assert "No problems found" in subprocess.check_output([program, "doctor"], cwd=tmp_path, text=True)

    shutil.rmtree(tmp_path / "newest")
    program = install(tmp_path / "with bpy", "--no-deps", wheel)  # bpy holds NumPy back
    lend_libraries(tmp_path / "with bpy")
    subprocess.run([program, *job, "--blend", "new folder/shot.blend"], cwd=tmp_path, check=True)
    look = (
        "import bpy, sys; bpy.ops.wm.open_mainfile(filepath=sys.argv[1]); scene = bpy.context.scene;"
        "print(len(scene.objects), scene.view_settings.view_transform, bpy.data.images[scene.camera.name].filepath)"
    )
    said = subprocess.check_output([sys.executable, "-c", look, tmp_path / "new folder/shot.blend"], text=True)
    plate = said.strip().partition("9 Standard //")[2]
    assert plate.startswith("..") and (tmp_path / "new folder" / plate).is_file()


@pytest.mark.slow
def test_a_git_url_installs_a_healthy_engine(checkout, tmp_path):
    program = install(tmp_path / "environment", "--no-deps", f"git+{checkout.as_uri()}")
    lend_libraries(tmp_path / "environment")
    assert "No problems found" in subprocess.check_output([program, "doctor"], cwd=tmp_path, text=True)


def test_the_doctor_names_a_broken_library(monkeypatch, capsys):
    monkeypatch.setattr(doctor, "CHECKS", {"Sound": "print(1.5)", "Broken": "import not_installed"})
    assert doctor.main() == 1
    said = capsys.readouterr().out
    assert "Sound: 1.5" in said and "Problem: The check of Broken failed: ModuleNotFoundError" in said


def test_the_doctor_reads_a_frame_as_a_job_would(monkeypatch):
    assert "decodes a frame" in doctor.try_video()
    monkeypatch.setattr("setpiece.ingest.footage.reading.read_footage", lambda footage, tell: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        doctor.try_video()


def test_a_piped_doctor_prints_names_outside_the_code_page(tmp_path):
    code = (
        "from setpiece.cli import doctor, main\n"
        "doctor.CHECKS = {'Mode': 'import sys; print(sys.flags.utf8_mode)'}; main.main(['doctor'])"
    )
    variables = os.environ | {"PYTHONIOENCODING": "cp1252", "SETPIECE_MODELS": str(tmp_path / "山田")}
    said = subprocess.check_output([sys.executable, "-c", code], env=variables, encoding="utf-8")
    assert "山田" in said and "Mode: 1" in said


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


def test_numpys_warnings_are_errors_in_the_tests_children_too():
    code = "import numpy; numpy.ones(1) / 0"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode and "RuntimeWarning" in done.stderr
