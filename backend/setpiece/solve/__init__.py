"""Photos to cameras and tie points. Never imports torch."""
