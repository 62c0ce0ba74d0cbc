"""A default Windows refuses paths of 260 characters or more."""

import ast
import zipfile
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from setpiece.install.locks import read_lock
from setpiece.install.plan import PACKAGE, Plan
from setpiece.install.unpack import LONGEST_NAME, installed_name

EXTENSIONS = PureWindowsPath("C:/Users", "u" * 32, "AppData/Roaming/Blender Foundation/Blender/4.2/extensions")


def with_bytecode(name):
    path = PurePosixPath(name)
    return f"{path.parent}/__pycache__/{path.stem}.cpython-311.pyc" if path.suffix == ".py" else name


def test_the_longest_name_fits_under_a_user_name_of_32_characters():
    plan = Plan(EXTENSIONS / ".user/user_default/setpiece", None, "cpu")
    assert len(str(plan.libraries / ("x" * LONGEST_NAME))) < 260


def test_the_engines_own_files_and_its_kernels_caches_fit():
    names = []
    for path in PACKAGE.rglob("*.py"):
        relative = path.relative_to(PACKAGE.parent)
        names.append(with_bytecode(relative.as_posix()))
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef) and node.decorator_list:
                cache = f"{path.stem}.{node.name}-{node.lineno}.py311.10.nbc.tmp.{'0' * 16}"  # as numba first writes it
                names.append(f"{relative.parent.as_posix()}/__pycache__/{cache}")
    assert [name for name in names if len(name) > LONGEST_NAME] == []


@pytest.mark.slow
@pytest.mark.parametrize("python", ["3.11", "3.13"])
def test_every_file_of_the_locked_windows_wheels_fits(checkout, monkeypatch, python):
    """Less PyTorch's CUDA build, for as long as its lock has no hash because its index was out of reach."""
    monkeypatch.syspath_prepend(checkout / "scripts")
    from targets import WHEELS, Target, download

    targets = [Target("windows-x64", python, torch) for torch in ("cpu", "cuda")]
    wheels = list({wheel for target in targets for wheel in read_lock(target.lock) if wheel.sha256})
    assert download(targets[0], wheels, WHEELS, torch_index=True)
    for wheel in wheels:
        assert len(str(EXTENSIONS / "user_default/setpiece/wheels" / wheel.file)) < 260
        with zipfile.ZipFile(WHEELS / wheel.file) as archive:
            names = [with_bytecode(name) for name in map(installed_name, archive.namelist()) if name]
        assert names and [name for name in names if len(name) > LONGEST_NAME] == []
