"""Holds a pretrained model's cameras and depth to the photos. docs/hard-photos.md describes the method."""
