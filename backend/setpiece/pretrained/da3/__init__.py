"""Depth Anything 3 (arXiv 2511.10647), for inference. Attributes are named as in its weights files."""
