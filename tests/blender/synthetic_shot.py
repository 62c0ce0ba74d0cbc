"""A result with a shot: a zoom through an off-centre, distorting lens, in the corner of a room."""

import json
import struct

import numpy as np
import synthetic
from PIL import Image

OVERSCAN = (6, 4)
K1 = -0.1


def room(count=900):
    """Points on the floor, on walls at x = -1.5 and y = 1.2, on a table, and in the air."""
    random = np.random.default_rng(0)
    points = random.uniform((-1.5, -1.5, 0), (1.5, 1.2, 1.5), (count, 3))
    kind = np.arange(count) % 9
    points[kind < 3, 2], points[(kind == 3) | (kind == 4), 1], points[kind == 5, 0] = 0, 1.2, -1.5
    points[kind == 6] = points[kind == 6] * (0.3, 0.3, 0) + (0, 0, 0.7)
    return points + random.normal(0, 0.002, points.shape)


def plate(number, width, height):
    """Red and green change quickly across it, and blue tells the frame."""
    y, x = np.mgrid[:height, :width]
    return np.uint8(np.dstack([128 + 90 * np.sin(x / 5), 128 + 90 * np.sin(y / 4), 0 * x + number % 8 * 30]))


def as_camera(scene, frame):
    """A frame's plate, in the form that `synthetic.project` takes."""
    return frame | {"pinhole": scene["shot"]["pinhole"] | {"focal": frame["focal"]}}


def write_shot(folder, numbers=range(1001, 1007), size=(96, 54), zoom=0.1, photos=2, cells=8, ties=True, **changes):
    synthetic.write_result(folder, cameras=photos, cells=cells, splats=0)
    scene = json.loads((folder / "scene.json").read_text())
    for index, photo in enumerate(scene["cameras"]):
        pinhole, photo["lens"] = photo["pinhole"], index
        scene["lenses"].append(_lens(*pinhole.values()))
    centre, focal = (size[0] / 2 + 5.25, size[1] / 2 - 3.5), 35 * max(size) / 24.89
    padded = size[0] + 2 * OVERSCAN[0], size[1] + 2 * OVERSCAN[1]
    frames = []
    for index, number in enumerate(numbers):
        pose, length = synthetic.camera(index, 1.1)["world_to_camera"], focal * (1 + zoom * index)
        frame = {"number": number, "name": f"{index:06}.jpg", "lens": len(scene["lenses"]), "world_to_camera": pose}
        frames.append(frame | {"error_px": 0.2, "focal": length})
        scene["lenses"].append(_lens(*size, length, *centre) | {"k1": K1})
    (folder / "shot").mkdir()
    for number in range(numbers[0], min(numbers[-1], numbers[0] + 20) + 1):
        Image.fromarray(plate(number, *padded)).save(folder / f"shot/plate.{number:04}.png")
        for name in ("undistort", "redistort"):
            (folder / f"shot/{name}.{number:04}.exr").write_text(name)
    plate_camera = (*padded, focal, *np.add(centre, OVERSCAN).tolist())
    scene["shot"] = {
        "name": "walk.mp4",
        "fps": 24000 / 1001,
        "frames": frames,
        "pinhole": dict(zip(("width", "height", "focal", "cx", "cy"), plate_camera, strict=True)),
        "overscan": OVERSCAN,
        "plate": "shot/plate.####.png",
        "colour_space": "sRGB",
        "undistort": "shot/undistort.####.exr",
        "redistort": "shot/redistort.####.exr",
        "parallax": ties,
        "sensor_mm": 24.89,
    } | changes
    _write_colmap(folder / "colmap", scene, room() if ties else np.empty((0, 3)))
    (folder / "scene.json").write_text(json.dumps(scene))
    return folder


def _lens(width, height, focal, cx, cy):
    return {"width": width, "height": height, "fx": focal, "fy": focal, "cx": cx, "cy": cy}


def _write_colmap(folder, scene, points):
    """Only what the add-on reads: the points, and where the first images see them."""
    folder.mkdir()
    images = []
    for number, view in enumerate([*scene["cameras"], *scene["shot"]["frames"][:20]], 1):
        lens, pose = scene["lenses"][view["lens"]], np.array(view["world_to_camera"])
        local = points @ pose[:, :3].T + pose[:, 3]
        flat = local[:, :2] / local[:, 2:]
        squares = (flat**2).sum(1, keepdims=True)
        pixels = flat * (1 + lens.get("k1", 0) * squares) * lens["fx"] + [lens["cx"], lens["cy"]]
        seen = [struct.pack("<ddq", *pixels[index], index + 1) for index in np.flatnonzero(squares < 0.3)]
        head = struct.pack("<I7dI", number, 1, *[0] * 6, 1) + view["name"].encode()
        images.append(head + struct.pack("<xQ", len(seen)) + b"".join(seen))
    ties = [struct.pack("<Q3d3BdQ2I", n, *point, 9, 99, 199, 0.3, 1, 1, 0) for n, point in enumerate(points, 1)]
    for name, records in (("images", images), ("points3D", ties)):
        (folder / f"{name}.bin").write_bytes(struct.pack("<Q", len(records)) + b"".join(records))
