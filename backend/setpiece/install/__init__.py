"""Sets up the extension's private engine, from Blender's Python. Standard library only."""
