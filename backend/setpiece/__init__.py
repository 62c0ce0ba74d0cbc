"""Setpiece's engine. Blender imports this file too, so it imports nothing."""

__version__ = "0.1.0"
