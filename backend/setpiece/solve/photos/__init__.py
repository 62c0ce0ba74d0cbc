"""Cameras for unordered photos. cameras.py is the entry point."""
