"""Lens models, views and undistortion."""
