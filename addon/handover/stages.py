"""USD and Alembic, through Blender's exporters and a scene that holds only what is exported."""

from __future__ import annotations

import mmap
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Object, Scene
from mathutils import Matrix

from ...backend.setpiece.errors import InputError
from ..scene import shots
from ..scene.imports import parts, world_matrix
from .tracks import TO_Y_UP, Track, scratch_scene

GEOMETRY_FILE = "geometry.usdc"
USD_LENS_UNIT = 100  # millimetres: USD measures lenses in tenths of the stage's unit


def write_usd(path: Path, root: Object, tracks: Sequence[Track], metres: float) -> None:
    """The cameras are written here, because Blender's exporter gives them all the shape of the scene's resolution."""
    header = ['defaultPrim = "set"', "metersPerUnit = 1", 'upAxis = "Y"']
    for shot in (track for track in tracks if track.fps):
        header += [f"startTimeCode = {shot.exposures[0].frame}", f"endTimeCode = {shot.exposures[-1].frame}"]
        header += [f"timeCodesPerSecond = {shot.fps!r}", f"framesPerSecond = {shot.fps!r}"]
    body = [line for track in tracks for line in _usd_camera(track)]
    with scratch_scene() as scene:
        if _add_geometry(scene, root, metres):
            _run(bpy.ops.wm.usd_export, scene, path.with_name(GEOMETRY_FILE), root_prim_path="/geometry")
            upright = ["float xformOp:rotateX = -90", 'uniform token[] xformOpOrder = ["xformOp:rotateX"]']
            body += _block(f'def Xform "geometry" (references = @./{GEOMETRY_FILE}@)', upright)
    lines = ["#usda 1.0", "(", *(f"    {line}" for line in header), ")", *_block('def Xform "set"', body)]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def write_alembic(path: Path, root: Object, tracks: Sequence[Track], metres: float) -> None:
    with scratch_scene() as scene:
        scene.frame_end = scene.frame_start
        for track in tracks:
            scene.collection.objects.link(_baked_camera(track))
            if track.fps:
                shots.use_timing(scene, (track.exposures[0].frame, track.exposures[-1].frame), track.fps)
        _add_geometry(scene, root, metres)
        _run(bpy.ops.wm.alembic_export, scene, path, start=scene.frame_start, end=scene.frame_end)
    if name := os.fsencode(bpy.data.filepath):  # the exporter notes it, and a home folder's path names a person
        with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as archive:
            while (start := archive.find(name)) >= 0:
                archive[start : start + len(name)] = b"Setpiece".ljust(len(name))[: len(name)]


def _run(exporter: Callable[..., object], scene: Scene, path: Path, **settings: object) -> None:
    with bpy.context.temp_override(scene=scene, view_layer=scene.view_layers[0]):
        try:
            exporter(filepath=str(path), export_custom_properties=False, **settings)
        except RuntimeError as error:
            raise InputError(f"Blender could not write {path}: {error}") from error
    if not path.is_file():
        raise InputError(f"Blender could not write {path}.")


def _add_geometry(scene: Scene, root: Object, metres: float) -> bool:
    """The mesh, cropped and edited, and the planes. False if the import has none."""
    sources = [(obj, "mesh") for obj in parts(root, "MESH")] + [(obj, "plane") for obj in parts(root, "PLANE")]
    for source, name in sources:
        scene.collection.objects.link(copy := source.copy())
        copy.hide_viewport = copy.hide_render = False
        scene.frame_set(scene.frame_current)
        mesh = bpy.data.meshes.new_from_object(copy.evaluated_get(scene.view_layers[0].depsgraph))
        bpy.data.objects.remove(copy)
        mesh.transform(Matrix.Scale(metres, 4) @ world_matrix(source))
        mesh.name = name
        scene.collection.objects.link(bpy.data.objects.new(name, mesh))
    return bool(sources)


def _baked_camera(track: Track) -> Object:
    data = bpy.data.cameras.new(track.name)
    data.sensor_fit, (data.sensor_width, data.sensor_height) = "HORIZONTAL", track.aperture
    data.shift_x, data.shift_y = (offset / data.sensor_width for offset in track.offset)
    data.clip_start, data.clip_end = track.clipping
    camera = bpy.data.objects.new(track.name, data)
    poses = np.array([exposure.pose for exposure in track.exposures])
    lenses = np.array([exposure.lens_mm for exposure in track.exposures])
    camera.matrix_basis, data.lens = Matrix(poses[0].tolist()), lenses[0]
    if track.fps:
        shots.animate(camera, [exposure.frame for exposure in track.exposures], poses, lenses)
    return camera


def _usd_camera(track: Track) -> list[str]:
    def sampled(attribute: str, values: Iterable[object]) -> list[str]:
        samples = dict(zip((exposure.frame for exposure in track.exposures), map(str, values), strict=True))
        if len(distinct := set(samples.values())) == 1:
            return [f"{attribute} = {distinct.pop()}"]
        return _block(f"{attribute}.timeSamples =", [f"{frame}: {value}," for frame, value in samples.items()])

    names = ("horizontalAperture", "verticalAperture", "horizontalApertureOffset", "verticalApertureOffset")
    sizes = zip(names, (*track.aperture, *track.offset), strict=True)
    matrices = (tuple(map(tuple, (TO_Y_UP @ exposure.pose).T.tolist())) for exposure in track.exposures)
    lines = [
        f"float2 clippingRange = {track.clipping}",
        *(f"float {name} = {size / USD_LENS_UNIT}" for name, size in sizes),
        *sampled("float focalLength", (exposure.lens_mm / USD_LENS_UNIT for exposure in track.exposures)),
        *sampled("matrix4d xformOp:transform", matrices),
        'uniform token[] xformOpOrder = ["xformOp:transform"]',
    ]
    return _block(f'def Camera "{track.name}"', lines)


def _block(head: str, lines: Sequence[str]) -> list[str]:
    return [f"{head} {{", *(f"    {line}" for line in lines), "}"]
