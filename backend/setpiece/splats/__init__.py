"""Per-pixel Gaussians in; one compact, polished set of splats out."""
