"""A script's first use of a full zip, in a Blender of its own: first_use.py ZIP PHOTOS PROJECT."""

import sys

import bpy

archive, photos, project = sys.argv[1:]
search_path = list(sys.path)
assert not bpy.app.online_access

bpy.ops.wm.read_homefile(use_empty=True)
bpy.ops.extensions.package_install_files(filepath=archive, repo="user_default", enable_on_install=True)
bpy.ops.setpiece.set_up_engine()
bpy.ops.setpiece.check_engine()
bpy.ops.wm.save_as_mainfile(filepath=f"{project}/shot.blend")
bpy.ops.setpiece.reconstruct(inputs=[{"name": photos}], quality="draft")
bpy.ops.setpiece.look_through()
bpy.ops.setpiece.use_photo_colors()
assert sys.path == search_path and "torch" not in sys.modules

repositories = [repository.module for repository in bpy.context.preferences.extensions.repos]
bpy.ops.extensions.package_uninstall(repo_index=repositories.index("user_default"), pkg_id="setpiece")
scene = bpy.context.scene
scene.render.engine, scene.render.filepath = "CYCLES", f"{project}/render.png"
scene.cycles.samples, scene.cycles.use_denoising = 1, False
bpy.ops.render.render(write_still=True)
