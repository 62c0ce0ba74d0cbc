"""One table of stages, and the loop that runs it. Read stages.py first."""
