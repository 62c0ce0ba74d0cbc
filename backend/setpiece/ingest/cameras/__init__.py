"""Cameras that the user brings: a result, a COLMAP model or project, or a transforms.json."""
