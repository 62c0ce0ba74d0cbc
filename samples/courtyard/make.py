"""Render the sample: ten photos of a courtyard, and their true cameras.

python samples/courtyard/make.py [FOLDER] [--percent 100]
"""

from __future__ import annotations

import argparse
import json
import math
import random
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from courtyard import build
from mathutils import Matrix, Vector

PHOTOS = 10
WIDTH, HEIGHT = 1024, 683
FOCAL_MM, SENSOR_MM = 32.0, 36.0
SUBJECT = Vector((0.0, 0.1, 0.55))
BLENDER_TO_OPENCV = Matrix.Diagonal((1, -1, -1, 1))


def configure(scene: Any, percent: int) -> None:
    scene.render.engine = "CYCLES"
    scene.render.resolution_x, scene.render.resolution_y = WIDTH, HEIGHT
    scene.render.resolution_percentage = percent
    scene.render.use_persistent_data = True
    scene.render.image_settings.file_format = "JPEG"
    scene.render.image_settings.quality = 88
    for stamp in dir(scene.render):  # or the date would end up in the files
        if stamp.startswith("use_stamp"):
            setattr(scene.render, stamp, False)
    scene.view_settings.view_transform = "Standard"
    scene.cycles.samples = 6
    scene.cycles.max_bounces = 3
    scene.cycles.use_denoising = True
    scene.cycles.denoising_prefilter = "FAST"


def pose(index: int, chance: random.Random) -> Matrix:
    """Camera to world, on a handheld arc in front of the walls' corner."""
    angle = math.radians(-98 + 100 * index / (PHOTOS - 1))
    distance = chance.uniform(3.5, 4.0)
    eye = Vector((distance * math.cos(angle), distance * math.sin(angle), chance.uniform(1.5, 2.1)))
    aim = SUBJECT + Vector([chance.uniform(-0.12, 0.12) for _ in range(3)])
    roll = Matrix.Rotation(chance.uniform(-0.03, 0.03), 4, "Z")
    return Matrix.Translation(eye[:]) @ (aim - eye).to_track_quat("-Z", "Y").to_matrix().to_4x4() @ roll


def truth(to_world: Matrix) -> dict[str, object]:
    focal = WIDTH * FOCAL_MM / SENSOR_MM
    rows = np.array(BLENDER_TO_OPENCV @ to_world.inverted(), float).round(7).tolist()
    lens = {"width": WIDTH, "height": HEIGHT, "fx": focal, "fy": focal, "cx": WIDTH / 2, "cy": HEIGHT / 2}
    return lens | {"dist": [0.0] * 4, "world_to_camera": rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(__file__).parent)
    parser.add_argument("--percent", type=int, default=100, help="of the full size, for a quick look")
    args = parser.parse_args()
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene: Any = bpy.context.scene
    chance = random.Random(7)
    configure(scene, args.percent)
    build(scene, chance)
    bpy.ops.object.camera_add()
    camera: Any = bpy.context.object
    scene.camera = camera
    camera.data.lens, camera.data.sensor_width = FOCAL_MM, SENSOR_MM
    cameras = {}
    for index in range(PHOTOS):
        name = f"{index + 1:02}.jpg"
        camera.matrix_world = to_world = pose(index, chance)
        cameras[name] = truth(to_world)
        scene.render.filepath = str(args.folder.resolve() / "photos" / name)
        bpy.ops.render.render(write_still=True)
    (args.folder / "truth.json").write_text(json.dumps({"kind": "rendered", "units": "m", "cameras": cameras}) + "\n")


if __name__ == "__main__":
    main()
