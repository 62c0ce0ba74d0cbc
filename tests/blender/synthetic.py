"""Result folders with known contents, written without the add-on's code."""

import io
import json
import struct

import numpy as np
from PIL import Image
from plyfile import PlyData, PlyElement

QUADRANTS = np.uint8([[(220, 40, 40), (40, 200, 60)], [(50, 70, 220), (230, 210, 60)]])  # the texture, top row first
PINHOLES = [(96, 64, 100.0, 48.0, 32.0), (64, 96, 90.0, 25.5, 55.25), (80, 60, 110.0, 47.0, 24.0)]


def camera(index, count=3):
    """On an arc above the origin, looking at it."""
    angle = index / count - 0.4
    centre = np.array([2 * np.sin(angle), -2 * np.cos(angle), 3.0])
    forward = -centre / np.linalg.norm(centre)
    right = np.cross(forward, [0, 0, 1]) / np.hypot(*forward[:2])
    rotation = np.array([right, np.cross(forward, right), forward])
    return {
        "name": f"{index:02}.jpg",
        "lens": 0,
        "world_to_camera": np.column_stack([rotation, -rotation @ centre]).tolist(),
        "error_px": 0.25 + index / 10,
        "plate": f"plates/{index:02}.jpg",
        "pinhole": dict(zip(("width", "height", "focal", "cx", "cy"), PINHOLES[index % 3], strict=True)),
    }


def project(camera, points):
    matrix, lens = np.array(camera["world_to_camera"]), camera["pinhole"]
    local = points @ matrix[:, :3].T + matrix[:, 3]
    return local[:, :2] / local[:, 2:] * lens["focal"] + [lens["cx"], lens["cy"]]


def splat_table(count, degree=0, seed=0):
    """Flat splats, tilted a little, over the square from -1 to 1. Their colour changes smoothly across it."""
    random = np.random.default_rng(seed)
    x, y = random.uniform(-1, 1, (2, count))
    columns = {"x": x, "y": y, "z": random.normal(0, 0.01, count), "opacity": random.uniform(1, 4, count)}
    columns |= {"f_dc_0": x, "f_dc_1": y, "f_dc_2": x * y}
    rest = random.uniform(-0.25, 0.25, 3 * (degree + 1) ** 2 - 3)
    columns |= {f"f_rest_{i}": value * (1 + x / 2) for i, value in enumerate(rest)}
    sizes = np.log(np.array([[2.5], [1.2], [0.1]]) / count**0.5) + random.normal(0, 0.1, (3, count))
    columns |= {f"scale_{i}": size for i, size in enumerate(sizes)}
    columns |= {f"rot_{i}": part for i, part in enumerate(random.normal(0, [[1], [0.1], [0.1], [1]], (4, count)))}
    return np.rec.fromarrays(list(columns.values()), [(name, "<f4") for name in columns])


def write_ply(path, table, **options):
    PlyData([PlyElement.describe(np.asarray(table), "vertex")], **options).write(path)
    return path


def write_glb(path, cells):
    """The square from -1 to 1 on the floor, with every triangle's vertices split from its neighbours'.

    The half with positive X is inferred.
    """
    cell = np.stack(np.mgrid[:cells, :cells], axis=-1).reshape(-1, 1, 2)
    unit = (cell + np.array([(0, 0), (1, 0), (1, 1), (0, 0), (1, 1), (0, 1)])).reshape(-1, 2) / cells
    positions = np.column_stack([unit[:, 0] * 2 - 1, np.zeros(len(unit)), 1 - unit[:, 1] * 2]).astype("<f4")
    arrays = [positions, (unit * [1, -1] + [0, 1]).astype("<f4"), np.arange(len(unit), dtype="<u4")]
    arrays.append((cell[:, 0, 0] >= cells / 2).repeat(6).astype("<f4"))
    picture = io.BytesIO()
    Image.fromarray(QUADRANTS).resize((64, 64), Image.Resampling.NEAREST).save(picture, "JPEG", quality=98)
    blobs = [*(array.tobytes() for array in arrays), picture.getvalue()]
    offsets = np.cumsum([0, *map(len, blobs)]).tolist()
    kinds = [(5126, "VEC3"), (5126, "VEC2"), (5125, "SCALAR"), (5126, "SCALAR")]
    gltf = {
        "bufferViews": [{"byteOffset": offsets[i], "byteLength": len(blob)} for i, blob in enumerate(blobs)],
        "accessors": [
            {"bufferView": i, "componentType": c, "type": t, "count": len(unit)} for i, (c, t) in enumerate(kinds)
        ],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "TEXCOORD_0": 1, "_INFERRED": 3}, "indices": 2}]}],
        "images": [{"bufferView": 4}],
    }
    chunks = {b"JSON": json.dumps(gltf).encode(), b"BIN\0": b"".join(blobs)}
    body = b"".join(struct.pack("<I4s", len(data), kind) + data for kind, data in chunks.items())
    path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body)


def write_result(folder, cameras=3, cells=8, splats=500, degree=0, shell=0):
    (folder / "plates").mkdir(parents=True)
    placed = [camera(index, cameras) for index in range(cameras)]
    for entry in placed:
        Image.new("RGB", (entry["pinhole"]["width"], entry["pinhole"]["height"]), "teal").save(folder / entry["plate"])
    if cells:
        write_glb(folder / "mesh.glb", cells)
    if splats:
        table = splat_table(splats, degree)
        table.z[splats - shell :] -= 50
        write_ply(folder / "splats.ply", table)
    scene = {
        "format": 1,
        "setpiece": "0.1.0",
        "quality": "standard",
        "lenses": [{"width": 96, "height": 64, "fx": 100, "fy": 100, "cx": 48, "cy": 32}],
        "cameras": placed,
        "left_out": [{"name": "blurred.jpg", "reason": "It shares too little with the others."}],
        "mesh": {"file": "mesh.glb", "triangles": 2 * cells**2} if cells else None,
        "splats": {"file": "splats.ply", "count": splats, "shell": shell} if splats else None,
        "notices": [],
        "seconds": {},
    }
    (folder / "scene.json").write_text(json.dumps(scene))
    return folder
