"""What `setpiece reconstruct --blend` runs inside Blender, with the arguments: -- BACKEND RESULT TARGET.

It loads the add-on from where it lies, which in a wheel is inside the engine's package.
"""

import importlib
import os
import sys
import traceback
import types
from pathlib import Path

import bpy

NAME = "setpiece_extension"


def main(backend: str, result: str, target: str) -> None:
    if bpy.app.version < (4, 2, 0):
        raise RuntimeError(f"Setpiece needs Blender 4.2 or later, and this is {bpy.app.version_string}.")
    for name, folder in ((NAME, str(Path(__file__).parents[1])), (f"{NAME}.backend", backend)):
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = [folder]
    bpy.ops.wm.read_factory_settings(use_empty=True)
    importlib.import_module(f"{NAME}.addon.registration").register()
    importlib.import_module(f"{NAME}.addon.scene.new_file").save_as_new_file(Path(result), Path(target))


if __name__ == "__main__":
    # The bpy module can hang in its exit handlers, so this leaves without them.
    try:
        main(*sys.argv[sys.argv.index("--") + 1 :])
    except Exception:
        traceback.print_exc()
        sys.stderr.flush()
        os._exit(1)
    os._exit(0)
