"""A result folder: its cache, manifest and guards, and how a new result is published."""
