"""Files to upright sRGB photos."""
