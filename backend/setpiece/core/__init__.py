"""Typed values and the geometry that several stages share. Only device.py imports torch; none imports pycolmap."""
