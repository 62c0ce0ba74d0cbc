"""The stages after the plates. Each loads its own libraries, so that a job that finds it finished never does."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ..camera.maps import DepthMap, load_maps, save_maps
from ..camera.view import View
from ..core import store
from ..core.values import Splats, Surface
from ..errors import InputError
from ..events import Advance, within
from ..schema import MeshFile, SplatFile
from .run import Run

ENTRY_FILE = "entry.npz"  # in the stage of an output: its entry for scene.json
_SURFACE_FILE, _FITTED_FILE = "surface.npz", "fitted.npz"
_BUNDLED_SHARE = 0.6  # of the predict stage's time, where a pretrained model may follow


def wake() -> None:
    """torch and numba take seconds to start, which can pass while the solver works."""
    from ..core.raster import rasterise
    from ..predict import depth_maps  # noqa: F401

    rasterise(np.eye(3), np.arange(3)[None], View(1, 1, np.ones(4), np.eye(3, 4)))


def predict(run: Run, work: Path, advance: Advance) -> None:
    """By the bundled network, and then by a pretrained model for the plates of which that is unsure."""
    from ..core.device import choose_device, with_fallback
    from ..predict import depth_maps
    from ..predict.filling import Filling, unsure, without_partner
    from ..pretrained.loading import ask

    plates, solve, device = run.plates, run.plate_solve, choose_device(run.options.device, run.tell)
    first, rest = within(advance, 0, _BUNDLED_SHARE if run.model else 1), within(advance, _BUNDLED_SHARE, 1)
    alone = without_partner(plates, solve) if run.model else []
    maps: Sequence[DepthMap] = ()
    if len(alone) < len(plates):
        maps = with_fallback(lambda on: depth_maps.predict(plates, solve, run.effort, on, first), device, run.tell)
    if run.model and (wanted := sorted({*alone, *unsure(maps)})):
        filling = Filling(plates, solve, maps, wanted, run.effort.depth_pixels)
        maps = ask(run.model, run.options.device, partial(filling.run, advance=rest), run.tell)
    if not maps:
        raise InputError(
            "No two photos show one surface from two places, and the pretrained model's depth does not fit them. "
            "Try --only cameras."
        )
    save_maps(maps, work)


def fuse(run: Run, work: Path, advance: Advance) -> None:
    from ..mesh import surface

    box, maps = surface.Box(run.options.box) if run.options.box else None, load_maps(run.folders["predict"])
    budget = run.options.triangles or run.effort.triangles
    store.save(surface.fuse(maps, run.plates, run.effort, budget, box, advance), work / _SURFACE_FILE)


def texture(run: Run, work: Path, advance: Advance) -> None:
    from ..export.glb import write_glb
    from ..mesh.texture import paint

    surface, plates = store.load(Surface, run.folders["mesh"] / _SURFACE_FILE), run.plates
    mesh = paint([plates[index] for index in surface.plates], surface, run.effort, advance)
    write_glb(mesh, work / (name := "mesh.glb"), run.effort.lossless)
    store.save(MeshFile(name, len(surface.faces)), work / ENTRY_FILE)


def fit(run: Run, work: Path, advance: Advance) -> None:
    """It does not need the mesh, so a new box or number of triangles does not repeat it."""
    from ..splats.build import fit_splats

    fitted = fit_splats(run.plates, load_maps(run.folders["predict"]), run.effort.splats, run.options.splats, advance)
    store.save(fitted, work / _FITTED_FILE)


def splats(run: Run, work: Path, advance: Advance) -> None:
    from ..export.ply import write_ply
    from ..splats.backing import with_backing

    fitted = store.load(Splats, run.folders["fit"] / _FITTED_FILE)
    surface = store.load(Surface, run.folders["mesh"] / _SURFACE_FILE)
    solid = with_backing(fitted, surface, run.plates, run.options.splats or run.effort.splats.most, advance)
    write_ply(solid, work / (name := "splats.ply"))
    store.save(SplatFile(name, len(solid.positions), solid.shell), work / ENTRY_FILE)
