"""How closely Blender draws a result's splats: a render of the import, under a moved root, against 3DGS's."""

import argparse
import importlib
import json
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image
from plyfile import PlyData

sys.path.append(str(Path(__file__).parents[1] / "tests" / "blender"))

import extension  # isort: skip (it has to start bpy)
import bpy
from mathutils import Euler, Matrix
from reference import psnr, render_scene

PLACEMENT = Matrix.LocRotScale((3, -2, 1), Euler((0.5, -0.8, 2.0)), (2.5, 2.5, 2.5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("result", type=Path)
    parser.add_argument("tools", type=Path, help="the folder of reference_render.py")
    parser.add_argument("--engine", choices=["CYCLES", "BLENDER_EEVEE"], default="CYCLES")
    parser.add_argument("--percent", type=int, default=100, help="of the photos' resolution")
    parser.add_argument("--samples", type=int, default=64)
    parser.add_argument("--views", type=int, default=2)
    parser.add_argument("--out", type=Path, default=Path("out/splats"))
    given = parser.parse_args()
    sys.path.append(str(given.tools))
    render_splats = importlib.import_module("reference_render").render_splats
    given.out.mkdir(parents=True, exist_ok=True)

    extension.enable()
    scene = extension.empty_scene()
    bpy.ops.setpiece.import_result(directory=str(given.result.resolve()))
    root = scene.setpiece.root
    root.matrix_world = PLACEMENT
    root.setpiece.show_mesh, root.setpiece.show_splats, root.setpiece.show_shell = False, True, True
    scene.render.resolution_percentage = given.percent
    table = PlyData.read(given.result / "splats.ply")["vertex"].data
    cameras = json.loads((given.result / "scene.json").read_text())["cameras"]
    for camera in (cameras[(2 * view + 1) * len(cameras) // (2 * given.views)] for view in range(given.views)):
        name, lens = Path(camera["name"]).name, camera["pinhole"]
        bpy.ops.setpiece.look_through(camera=name)
        start = time.process_time()
        picture = render_scene(given.out.resolve() / f"{name}.blender.png", given.engine, given.samples)
        seconds, (height, width, _) = time.process_time() - start, picture.shape
        scale = width / lens["width"]
        scaled = [lens["focal"] * scale] * 2 + [
            lens["cx"] * scale,
            (lens["cy"] - lens["height"] / 2) * scale + height / 2,
        ]
        expected = render_splats(table, np.array(camera["world_to_camera"]), np.array(scaled), width, height)[0].clip(
            0, 1
        )
        Image.fromarray(np.uint8(expected * 255 + 0.5)).save(given.out / f"{name}.reference.png")
        print(f"Blender {bpy.app.version_string}, {name}: {psnr(picture, expected):.1f} dB, {seconds:.0f} CPU seconds")


if __name__ == "__main__":
    main()
