"""Pretrained multi-view transformers: which there are, getting them, and running them."""
