"""The engine as a process: where it lives, how it is set up and how it is run."""
