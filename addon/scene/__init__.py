"""Builds an import's objects in Blender, and reads them back."""
