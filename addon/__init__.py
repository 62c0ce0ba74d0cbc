"""The part of Setpiece that runs inside Blender. It imports bpy and numpy, never torch."""
