"""Depth maps in; one textured surface out."""
