"""Values to standard files."""
