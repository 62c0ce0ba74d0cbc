"""Procedural scenes, and the recipe that trains the bundled network on them."""
