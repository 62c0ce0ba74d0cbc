"""One export of an import for other programs, in metres and as the artist laid it out."""

import bpy

FORMATS = {
    "usd": ("USD", "The cameras and the mesh, Y up"),
    "alembic": ("Alembic", "The cameras and the mesh, Y up"),
    "chan": ("Nuke .chan", "The shot's camera, Y up"),
    "colmap": ("COLMAP", "The plates' cameras and the tie points, Z up"),
    "nerfstudio": ("nerfstudio", "transforms.json and the tie points, Z up"),
    "plates": ("Plates and ST Maps", "Copies of the undistorted plates and the ST maps"),
}


def available_formats() -> list[str]:
    """Some Linux distributions build Blender without USD or Alembic."""
    return [name for name in FORMATS if getattr(bpy.app.build_options, name, True)]
