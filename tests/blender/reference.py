"""3DGS rendering as its paper gives it, for a few hundred splats; and Blender's renders as arrays."""

import bpy
import numpy as np
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Quaternion, Vector
from PIL import Image


def harmonics(x, y, z):
    xx, yy, zz = x * x, y * y, z * z
    return np.array([
        0.28209479, -0.48860251 * y, 0.48860251 * z, -0.48860251 * x, 1.09254843 * x * y, -1.09254843 * y * z,
        0.31539157 * (2 * zz - xx - yy), -1.09254843 * x * z, 0.54627422 * (xx - yy), -0.59004359 * y * (3 * xx - yy),
        2.89061144 * x * y * z, -0.45704580 * y * (4 * zz - xx - yy), 0.37317633 * z * (2 * zz - 3 * xx - 3 * yy),
        -0.45704580 * x * (4 * zz - xx - yy), 1.44530572 * z * (xx - yy), -0.59004359 * x * (xx - 3 * yy),
    ])  # fmt: skip


def render_table(table, camera, to_world=None):
    """sRGB over black, and alpha, of a PLY's vertex table. `to_world` moves the camera, as a 4x4 matrix."""
    matrix = np.array(camera["world_to_camera"]) @ np.linalg.inv(np.eye(4) if to_world is None else to_world)
    lens, linear = camera["pinhole"], matrix[:, :3]
    pixels = np.stack(np.mgrid[: lens["height"], : lens["width"]][::-1], axis=-1) + 0.5 - [lens["cx"], lens["cy"]]
    points = np.column_stack([table[axis] for axis in "xyz"]) @ linear.T + matrix[:, 3]
    rest = sum(name.startswith("f_rest") for name in table.dtype.names) // 3
    image, clear = np.zeros((*pixels.shape[:2], 3)), np.ones(pixels.shape[:2])
    for index in np.argsort(points[:, 2]):
        row, (x, y, z) = table[index], points[index]
        rotation = np.array(Quaternion([row[f"rot_{i}"] for i in range(4)]).normalized().to_matrix())
        axes = rotation * np.exp([row[f"scale_{i}"] for i in range(3)])
        footprint = lens["focal"] / z * np.array([[1, 0, -x / z], [0, 1, -y / z]]) @ linear @ axes
        offsets = pixels - lens["focal"] * np.array([x, y]) / z
        distances = (offsets @ np.linalg.inv(footprint @ footprint.T + 0.3 * np.eye(2)) * offsets).sum(-1)
        alpha = np.minimum(0.99, np.exp(-distances / 2) / (1 + np.exp(-row["opacity"])))
        direction = np.linalg.solve(linear, points[index])
        terms = [[row[f"f_dc_{c}"], *(row[f"f_rest_{c * rest + k}"] for k in range(rest))] for c in range(3)]
        colour = np.array(terms) @ harmonics(*direction / np.linalg.norm(direction))[: rest + 1] + 0.5
        image += (clear * alpha)[..., None] * colour.clip(0)
        clear *= 1 - alpha
    return image.clip(0, 1), 1 - clear


def render_scene(path, engine="CYCLES", samples=16):
    scene = bpy.context.scene
    scene.render.engine = "BLENDER_EEVEE_NEXT" if engine == "BLENDER_EEVEE" and bpy.app.version < (5,) else engine
    scene.cycles.samples = scene.eevee.taa_render_samples = samples
    scene.cycles.use_denoising = False
    scene.view_settings.view_transform = "Standard"
    scene.render.filepath = str(path)
    bpy.ops.render.render(write_still=True)
    return np.asarray(Image.open(path).convert("RGB")) / 255


def psnr(first, second):
    return -10 * np.log10(np.mean((first - second) ** 2))


def pixels_in(scene, camera, points, size=None):
    """Where Blender says that world points land, from the top-left corner."""
    if size:
        scene.render.resolution_x, scene.render.resolution_y = size
    seen = np.array([world_to_camera_view(scene, camera, Vector(point))[:2] for point in points])
    return (seen * [1, -1] + [0, 1]) * [scene.render.resolution_x, scene.render.resolution_y]


def in_world(root, points):
    bpy.context.view_layer.update()
    return np.array([root.matrix_world @ Vector(point) for point in points])
