"""Mesh and splat files, as numpy arrays. Nothing here knows bpy."""
