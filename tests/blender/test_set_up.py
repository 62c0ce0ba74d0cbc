import os
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import bpy
import pytest
from bl_ext.user_default.setpiece.addon.engine import environment, jobs, process
from bl_ext.user_default.setpiece.addon.ui import engine_panel
from bl_ext.user_default.setpiece.backend.setpiece.core.nvidia import Card
from bl_ext.user_default.setpiece.backend.setpiece.install.locks import this_lock_name


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    """Those of a small zip."""
    (tmp_path / "installer.txt").write_text("pip==1  # pip.whl 1\n")
    (tmp_path / "pip.whl").touch()
    for torch, size in (("cpu", 400_000_000), ("cuda", 2_800_000_000)):
        (tmp_path / this_lock_name(torch)).write_text(f"torch==1  # {torch}.whl {size}\n")
    monkeypatch.setattr(environment, "WHEELS", tmp_path)
    monkeypatch.delenv("SETPIECE_ENGINE", raising=False)
    return tmp_path


def test_a_download_needs_both_consent_and_online_access(wheels):
    with pytest.raises(RuntimeError, match="downloads 400 MB"):
        bpy.ops.setpiece.set_up_engine()
    with pytest.raises(RuntimeError, match=r"downloads 2\.8 GB"):
        bpy.ops.setpiece.set_up_engine(torch="cuda")
    with pytest.raises(RuntimeError, match="Allow Online Access"):
        bpy.ops.setpiece.set_up_engine(download=True)
    with pytest.raises(RuntimeError, match="set up first"):
        bpy.ops.setpiece.reconstruct(inputs=[{"name": str(wheels)}], results=str(wheels))


def test_a_full_zip_needs_neither(wheels):
    (wheels / "cpu.whl").touch()
    assert "--online" not in environment.current_engine().set_up_command(download=True).words


def test_an_engine_that_is_only_out_of_date_mends_itself(wheels, monkeypatch):
    monkeypatch.setattr(bpy.utils, "extension_path_user", lambda package: str(wheels / "user"))
    plan = environment.current_engine().plan
    assert environment.current_engine().needs_asking
    plan.environment.mkdir(parents=True)
    plan.stamp_file("libraries").write_text(plan.wanted("libraries"))
    assert environment.current_engine().stale and not environment.current_engine().needs_asking


def test_a_platform_without_a_lock_is_told_so(wheels):
    (wheels / this_lock_name("cpu")).unlink()
    with pytest.raises(RuntimeError, match="No CPU engine is packaged"):
        bpy.ops.setpiece.set_up_engine()


@pytest.mark.parametrize(
    ("card", "offers"), [(None, []), (Card("GTX", "It is too old."), []), (Card("RTX", ""), ["Set Up for RTX"])]
)
def test_the_cuda_build_is_offered_only_where_it_can_run(wheels, monkeypatch, card, offers):
    monkeypatch.setattr(engine_panel, "nvidia_card", lambda: card)
    assert list(engine_panel.other_build(environment.current_engine())) == offers
    assert list(engine_panel.other_build(environment.private_engine("cuda"))) == ["Switch to the CPU Build"]


def test_blenders_cpp_runtime_is_the_last_resort_and_a_missing_one_is_named(tmp_path):
    (runtime := tmp_path / "blender.crt").mkdir()
    given = {"PATH": os.pathsep.join([str(runtime), str(tmp_path / "blender.shared"), "system"])}
    clean = process.clean_environment(given, str(tmp_path / "blender.exe"))
    assert clean["PATH"].split(os.pathsep) == ["system", str(runtime)]
    assert "Visual C++" in jobs._death(3221225781, "")


def test_the_manifest_asks_for_what_the_add_on_uses(checkout):
    permissions = tomllib.loads((checkout / "blender_manifest.toml").read_text())["permissions"]
    assert permissions.keys() == {"files", "clipboard", "network"}


def test_enabling_does_not_need_numpy():
    code = "import extension, sys; sys.modules['numpy'] = None; extension.enable(); print('enabled')"
    said = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent, text=True, timeout=120)
    assert "enabled" in said


def test_killing_blender_ends_the_engine(engine, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # a killed Blender cannot tidy up
    engine.will(("wait for stdin", None))
    code = "import extension, bpy; extension.enable(); bpy.ops.setpiece.check_engine()"
    blender = subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parent)
    deadline = time.monotonic() + 60
    for sign in ("call.json", "let go"):
        while not (engine.home / sign).exists():
            assert time.monotonic() < deadline
            time.sleep(0.02)
        blender.kill()
    assert blender.wait()
