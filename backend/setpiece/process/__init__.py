"""Child processes, and their lifetime."""
