"""Build the extension's zips and its repository index into dist/, and have Blender validate them."""

from __future__ import annotations

import argparse
import importlib.util
import sys
import tomllib
import zipfile
from pathlib import Path

from environment import PYTHONS, ROOT, run
from notices import NOTICES, notices
from targets import SYSTEMS, WHEELS, Target, download

from setpiece.install.locks import INSTALLER, read_lock

MANIFEST = ROOT / "blender_manifest.toml"
SOURCES = ("__init__.py", "LICENSE", "addon/**/*", "backend/setpiece/**/*", "wheels/*-py*.txt", f"wheels/{INSTALLER}")
FIRST_WITH_PYTHON_313 = "5.1.0"  # Blender tells full zips apart only by platform and by its own version
TARGETS = {target.name: target for target in (Target(system, python) for system in SYSTEMS for python in PYTHONS)}


def manifest(target: Target | None) -> str:
    """The wheels are not listed in it: Blender would install them into its own site-packages."""
    text = MANIFEST.read_text(encoding="utf-8")
    if not target:
        return text
    oldest = f'blender_version_min = "{tomllib.loads(text)["blender_version_min"]}"'
    versions = {
        "3.11": f'{oldest}\nblender_version_max = "{FIRST_WITH_PYTHON_313}"',
        "3.13": f'blender_version_min = "{FIRST_WITH_PYTHON_313}"',
    }
    return text.replace(oldest, f'{versions[target.python]}\nplatforms = ["{target.system}"]')


def build(target: Target | None, folder: Path, torch_index: bool) -> Path | None:
    """The full zip of a target, or the small zip. None if a wheel was not to be had."""
    wheels = read_lock(WHEELS / INSTALLER) + (read_lock(target.lock) if target else [])
    if not download(target or Target("linux-x64", PYTHONS[0]), wheels, WHEELS, torch_index):
        return None
    version = tomllib.loads(manifest(None))["version"]
    path = folder / f"setpiece-{version}{'-' + target.name if target else ''}.zip"
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(MANIFEST.name, manifest(target))
        archive.writestr(NOTICES.name, notices(wheels))
        for file in sorted(file for pattern in SOURCES for file in ROOT.glob(pattern)):
            if file.is_file() and "__pycache__" not in file.parts:
                archive.write(file, file.relative_to(ROOT))
        for wheel in wheels:
            archive.write(WHEELS / wheel.file, f"wheels/{wheel.file}", zipfile.ZIP_STORED)
    blender_extension("validate", path)
    return path


def blender_extension(*arguments: str | Path) -> None:
    """`blender --command extension`, from the bpy module."""
    bpy = importlib.util.find_spec("bpy")
    assert bpy and bpy.origin, "Run this with .venv's Python."
    run(
        sys.executable,
        next(Path(bpy.origin).parent.glob("*/scripts/addons_core/bl_pkg/cli/blender_ext.py")),
        *arguments,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", nargs="*", choices=TARGETS, default=TARGETS, help="which full zips; default: all")
    parser.add_argument("--torch-index", action="store_true", help="fetch PyTorch's own builds from its index")
    parser.add_argument("--out", type=Path, default=ROOT / "dist")
    given = parser.parse_args()
    repository = given.out.resolve() / "repository"
    for earlier in repository.glob("setpiece-*.zip"):
        earlier.unlink()
    built = {"small": build(None, repository, given.torch_index)}
    blender_extension("server-generate", "--repo-dir", repository, "--html")
    built |= {name: build(TARGETS[name], given.out.resolve(), given.torch_index) for name in given.full}
    for name, path in built.items():
        outcome = f"{path.stat().st_size / 1e6:4.0f} MB  {path}" if path else "NOT BUILT: a wheel was not to be had"
        print(f"{name:18} {outcome}")
    sys.exit(not all(built.values()))


if __name__ == "__main__":
    main()
