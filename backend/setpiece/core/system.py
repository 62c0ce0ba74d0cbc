"""How our child processes are started. Standard library only."""

import subprocess

NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # or Windows opens a console for each
