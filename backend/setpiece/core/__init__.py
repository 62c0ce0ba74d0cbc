"""Typed values and the geometry that several stages share. Never imports torch or pycolmap."""
