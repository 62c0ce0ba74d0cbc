"""Render a .blend that Setpiece made, with Cycles, from between two of its photos: render.py BLEND PICTURE."""

import sys
from pathlib import Path
from typing import Any

import bpy

SAMPLES = 16  # nothing is lit, so they only smooth edges


def render(blend: Path, picture: Path) -> None:
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    scene: Any = bpy.context.scene
    cameras = sorted((obj for obj in scene.objects if obj.type == "CAMERA"), key=lambda obj: obj.name)
    scene.camera, neighbour = cameras[len(cameras) // 2], cameras[len(cameras) // 2 - 1]
    scene.camera.matrix_world = scene.camera.matrix_world.lerp(neighbour.matrix_world, 0.5)
    scene.render.engine, scene.render.filepath = "CYCLES", str(picture)
    scene.cycles.samples, scene.cycles.use_denoising = SAMPLES, False
    bpy.ops.render.render(write_still=True)


if __name__ == "__main__":
    render(*(Path(argument).resolve() for argument in sys.argv[1:]))
