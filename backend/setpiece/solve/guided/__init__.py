"""Cameras that a pretrained model proposes, held to the photos. solution.py is the entry point."""
