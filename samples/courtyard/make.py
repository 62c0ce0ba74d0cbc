"""Render the sample: ten photos of a courtyard, or with --walk a handheld clip of it, and their true cameras.

python samples/courtyard/make.py [FOLDER] [--walk] [--percent 100]
"""

from __future__ import annotations

import argparse
import json
import math
import random
import tempfile
from pathlib import Path
from typing import Any

import av
import bpy
import numpy as np
from courtyard import build
from mathutils import Matrix, Vector
from PIL import Image

PHOTOS = 10
WIDTH, HEIGHT = 1024, 683
FOCAL_MM, SENSOR_MM = 32.0, 36.0
FRAMES, FPS = 40, 24
WALK_WIDTH, WALK_HEIGHT = 960, 540
WALK_FOCAL_MM, WALK_K1 = 28.0, -0.06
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


def walking_pose(index: int) -> Matrix:
    """Camera to world, for a few steps around the well with the camera 1.6 m above the paving."""
    along, seconds = index / (FRAMES - 1), index / FPS
    angle, distance = math.radians(-70 + 30 * along), 4.7 - 0.5 * along
    eye = Vector((distance * math.cos(angle), distance * math.sin(angle), 1.6 + 0.012 * math.sin(11 * seconds)))
    sway = Vector((math.sin(5 * seconds), math.sin(7 * seconds + 1), math.sin(9 * seconds + 2))) * 0.02
    roll = Matrix.Rotation(0.008 * math.sin(4 * seconds), 4, "Z")
    return Matrix.Translation(eye[:]) @ (SUBJECT + sway - eye).to_track_quat("-Z", "Y").to_matrix().to_4x4() @ roll


def truth(to_world: Matrix, width: int, height: int, focal_mm: float, k1: float = 0.0) -> dict[str, object]:
    focal = width * focal_mm / SENSOR_MM
    rows = np.array(BLENDER_TO_OPENCV @ to_world.inverted(), float).round(7).tolist()
    lens = {"width": width, "height": height, "fx": focal, "fy": focal, "cx": width / 2, "cy": height / 2}
    return lens | {"dist": [k1, 0.0, 0.0, 0.0], "world_to_camera": rows}


def write_truth(path: Path, cameras: dict[str, object]) -> None:
    path.write_text(json.dumps({"kind": "rendered", "units": "m", "cameras": cameras}) + "\n")


def render_photos(scene: Any, folder: Path, chance: random.Random) -> None:
    cameras: dict[str, object] = {}
    for index in range(PHOTOS):
        name = f"{index + 1:02}.jpg"
        scene.camera.matrix_world = to_world = pose(index, chance)
        cameras[name] = truth(to_world, WIDTH, HEIGHT, FOCAL_MM)
        scene.render.filepath = str(folder / "photos" / name)
        bpy.ops.render.render(write_still=True)
    write_truth(folder / "truth.json", cameras)


def bend(lens: Any) -> None:
    """Barrel distortion, as Cycles takes it: minus the ray's angle, as a polynomial of the radius on the sensor."""
    tangent = np.linspace(0, 0.78, 200)  # out to the corners
    radius = WALK_FOCAL_MM * tangent * (1 + WALK_K1 * tangent**2)
    lens.type, lens.panorama_type = "PANO", "FISHEYE_LENS_POLYNOMIAL"
    for power, factor in enumerate(np.polynomial.polynomial.polyfit(radius, -np.arctan(tangent), [1, 2, 3, 4])):
        setattr(lens, f"fisheye_polynomial_k{power}", factor)


def render_walk(scene: Any, folder: Path) -> None:
    scene.render.resolution_x, scene.render.resolution_y = WALK_WIDTH, WALK_HEIGHT
    scene.render.image_settings.file_format = "BMP"
    scene.cycles.samples, scene.cycles.max_bounces, scene.cycles.denoising_quality = 4, 2, "BALANCED"
    bend(scene.camera.data)
    cameras: dict[str, object] = {}
    with tempfile.TemporaryDirectory() as scratch, av.open(folder / "walk.mp4", "w") as clip:
        scene.render.filepath = f"{scratch}/frame.bmp"
        stream = clip.add_stream("libx264", FPS, {"crf": "20", "maxrate": "3500k", "bufsize": "2000k"})
        for index in range(FRAMES):
            scene.camera.matrix_world = to_world = walking_pose(index)
            cameras[f"{index:06}.jpg"] = truth(to_world, WALK_WIDTH, WALK_HEIGHT, WALK_FOCAL_MM, WALK_K1)
            bpy.ops.render.render(write_still=True)
            picture = Image.open(scene.render.filepath)
            if not index:
                stream.width, stream.height = picture.size
            clip.mux(stream.encode(av.VideoFrame.from_image(picture)))
        clip.mux(stream.encode())
    write_truth(folder / "walk.json", cameras)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(__file__).parent)
    parser.add_argument("--walk", action="store_true", help="the clip, in place of the photos")
    parser.add_argument("--percent", type=int, default=100, help="of the full size, for a quick look")
    args = parser.parse_args()
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene: Any = bpy.context.scene
    chance = random.Random(7)
    configure(scene, args.percent)
    build(scene, chance)
    bpy.ops.object.camera_add()
    scene.camera = bpy.context.object
    scene.camera.data.lens, scene.camera.data.sensor_width = FOCAL_MM, SENSOR_MM
    if args.walk:
        render_walk(scene, args.folder.resolve())
    else:
        render_photos(scene, args.folder.resolve(), chance)


if __name__ == "__main__":
    main()
