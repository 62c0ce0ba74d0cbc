"""The `setpiece` command: its words, progress bars and messages."""
