"""What the engine runs inside Blender to save results as .blend files. Its last argument is the package's parent.

It loads the add-on from where it lies, which in a wheel is inside the engine's package.
"""

import importlib
import sys
import types
from pathlib import Path

import bpy

NAME = "setpiece_extension"


def save(words: list[str], listen: object) -> None:
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    importlib.import_module(f"{NAME}.addon.scene.new_file").save_as_new_file(*map(Path, words[:3]), words[3])


def main(backend: str) -> None:
    if bpy.app.version < (4, 2, 0):
        sys.exit(f"Setpiece needs Blender 4.2 or later, and this is {bpy.app.version_string}.")
    for name, folder in ((NAME, str(Path(__file__).parents[1])), (f"{NAME}.backend", backend)):
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = [folder]
    bpy.ops.wm.read_factory_settings(use_empty=True)
    importlib.import_module(f"{NAME}.addon.registration").register()
    importlib.import_module(f"{NAME}.backend.setpiece.process.worker").serve(save)


if __name__ == "__main__":
    main(sys.argv[-1])
