"""Per-pixel Gaussians in; one compact, fine-tuned set of splats out."""
