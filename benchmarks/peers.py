"""What an artist without a GPU would run in place of Setpiece. Each leaves a result folder in Setpiece's layout."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path

import pycolmap
import trimesh
from PIL import Image

SPLAT_STEPS, SPLAT_SIDE = 2000, 800


def _run(folder: Path, line: str) -> None:
    with (folder / "log.txt").open("a") as log:
        subprocess.run(line.split(), cwd=folder, stdout=log, stderr=log, check=True)


def colmap(photos: Path, result: Path, sequential: bool = False) -> None:
    """Its defaults, told that photos of one size share a lens. Writes nothing if it places no photo."""
    pycolmap.logging.minloglevel = 2
    (work := result / "work").mkdir(parents=True)
    pycolmap.extract_features(
        work / "db", photos, camera_mode=pycolmap.CameraMode.SINGLE if _one_size(photos) else pycolmap.CameraMode.AUTO
    )
    (pycolmap.match_sequential if sequential else pycolmap.match_exhaustive)(work / "db")
    if models := pycolmap.incremental_mapping(work / "db", photos, work):
        best = max(models, key=lambda number: models[number].num_reg_images())
        (work / str(best)).rename(result / "colmap")


def _one_size(photos: Path) -> bool:
    return len({Image.open(path).size for path in photos.iterdir()}) == 1


def _undistorted(photos: Path, result: Path, name: str, side: int) -> Path:
    pycolmap.logging.minloglevel = 2
    (result / "work").mkdir(exist_ok=True)
    options = pycolmap.UndistortCameraOptions(max_image_size=side)
    pycolmap.undistort_images(result / "work" / name, result / "colmap", photos, undistort_options=options)
    return result / "work" / name


def openmvs(photos: Path, result: Path) -> None:
    """Densify, mesh and texture with the defaults, after `colmap`."""
    work = _undistorted(photos, result, "openmvs", -1)
    _run(work, "InterfaceCOLMAP -i . -o sparse.mvs")
    _run(work, "DensifyPointCloud sparse.mvs -o cloud.mvs")
    _run(work, "ReconstructMesh cloud.mvs -o bare.mvs")
    _run(work, "TextureMesh cloud.mvs -m bare.ply -o painted.mvs")
    mesh = trimesh.load_mesh(work / "painted.ply", process=False)
    mesh.apply_transform([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]]).export(result / "mesh.glb")


def opensplat_project(photos: Path, result: Path) -> Path:
    work = _undistorted(photos, result, "opensplat", SPLAT_SIDE)
    return Path(shutil.copytree(work / "sparse", work, dirs_exist_ok=True))


def opensplat(photos: Path, result: Path) -> None:
    """On the CPU, after `colmap`, with its schedule of sizes and harmonics shortened to fit the steps."""
    work, third = opensplat_project(photos, result), SPLAT_STEPS // 3
    schedule = f"-n {SPLAT_STEPS} --resolution-schedule {third} --sh-degree-interval {third}"
    _run(work, f"opensplat . --cpu --keep-crs {schedule} -o ../../splats.ply")


# For each of Setpiece's outputs: the peer's name, the program that must be on PATH, and how to run it.
PEERS = {
    "cameras": ("COLMAP", None, colmap),
    "mesh": ("COLMAP + OpenMVS", "DensifyPointCloud", openmvs),
    "splats": ("COLMAP + OpenSplat", "opensplat", opensplat),
}
