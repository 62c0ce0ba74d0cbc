"""Features, their matches and tracks, and patches."""
