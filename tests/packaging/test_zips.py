import hashlib
import json
import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from PIL import Image

import setpiece
from setpiece.install.locks import read_lock, this_lock_name


def test_the_index_lists_the_small_zip(repository):
    (entry,) = json.loads((repository / "index.json").read_text())["data"]
    archive = repository / entry["archive_url"]
    assert (entry["id"], entry["version"]) == ("setpiece", setpiece.__version__)
    assert entry["archive_hash"] == "sha256:" + hashlib.sha256(archive.read_bytes()).hexdigest()
    names = zipfile.ZipFile(archive).namelist()
    assert [name.split("-")[0] for name in names if name.endswith(".whl")] == ["wheels/pip"]
    assert any(name.endswith(".safetensors") for name in names) and not any(name.endswith(".pyc") for name in names)
    assert "| pip " in zipfile.ZipFile(archive).read("NOTICES.md").decode()


def test_every_lock_meets_the_projects_requirements(checkout):
    wanted = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]["dependencies"]
    locks = sorted(checkout.glob("wheels/*-py*.txt"))
    assert len(locks) == 10
    for lock in locks:
        wheels = {wheel.name: wheel for wheel in read_lock(lock)}
        assert all(wheel.sha256 or wheel.index_arguments() for wheel in wheels.values())
        assert ("msvc-runtime" in wheels) == lock.name.startswith("windows")
        for requirement in map(Requirement, wanted):
            wheel = wheels.get(canonicalize_name(requirement.name))
            assert wheel and wheel.version in requirement.specifier, f"{lock.name}: {requirement}. Run scripts/lock.py"


@pytest.mark.slow
def test_the_full_zip_goes_from_nothing_to_a_render_offline(checkout, build, sample_photos, tmp_path):
    wheels = read_lock(checkout / "wheels" / this_lock_name("cpu"))
    if not all(wheel.sha256 for wheel in wheels):
        pytest.skip("This Python's CPU build of PyTorch is only on PyTorch's own index.")
    (archive,) = build(this_lock_name("cpu").removesuffix("-cpu.txt")).glob("*.zip")
    notices = zipfile.ZipFile(archive).read("NOTICES.md").decode()
    assert all(f"| {wheel.name} {wheel.version} |" in notices for wheel in wheels)
    assert all(library in notices for library in ("x264", "x265", "FFmpeg", "CHOLMOD", "SPQR"))
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "SETPIECE_"))}
    variables |= {"BLENDER_USER_RESOURCES": str(tmp_path / "user"), "PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": os.devnull}
    (tmp_path / "user").mkdir()
    script = Path(__file__).with_name("first_use.py")
    subprocess.run([sys.executable, script, archive, sample_photos, tmp_path], env=variables, check=True)

    plate = next(tmp_path.glob("setpiece/*/plates/*01.jpg"))  # the results outlive the uninstalled add-on
    render, photo = (np.asarray(Image.open(path).convert("RGB")) / 255 for path in (tmp_path / "render.png", plate))
    covered = render.max(-1) > 0.02
    assert covered.mean() > 0.6 and np.abs(render - photo)[covered].mean() < 0.06
    assert not any((tmp_path / "user").rglob("torch*"))
