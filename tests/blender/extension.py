"""Importing this starts bpy on an empty user folder, with the checkout linked in as an extension."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

MODULE = "bl_ext.user_default.setpiece"
USER_FOLDER = Path(tempfile.mkdtemp(prefix="blender-user-")).resolve()

atexit.register(shutil.rmtree, USER_FOLDER)
(USER_FOLDER / "extensions/user_default").mkdir(parents=True)
(USER_FOLDER / "extensions/user_default/setpiece").symlink_to(Path(__file__).parents[2], target_is_directory=True)
os.environ["BLENDER_USER_RESOURCES"] = str(USER_FOLDER)

import bpy  # noqa: E402


def enable():
    bpy.ops.preferences.addon_enable(module=MODULE)


def disable():
    bpy.ops.preferences.addon_disable(module=MODULE)


def empty_scene():
    bpy.ops.wm.read_homefile(use_empty=True)
    return bpy.context.scene
