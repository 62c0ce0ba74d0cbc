"""A camera for each frame of a shot. cameras.py is the entry point."""
