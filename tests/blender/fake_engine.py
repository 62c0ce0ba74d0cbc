"""Stands in for `python -m setpiece`. The steps in script.json, in its environment's folder, say what it does."""

import json
import os
import shutil
import sys
import time
from pathlib import Path

HOME = Path(sys.prefix)


def say(event, **fields):
    print(json.dumps({"event": event} | fields), flush=True)


def main():
    call = {"arguments": sys.argv[1:], "variables": dict(os.environ), "folder": str(Path.cwd())}
    (HOME / "call.json").write_text(json.dumps(call | {"process": os.getpid()}))
    for step, argument in json.loads((HOME / "script.json").read_text()):
        match step:
            case "solve":
                scene = json.loads(Path(argument, "scene.json").read_text())
                say("solved", cameras=scene["cameras"], left_out=scene["left_out"], points=[[0.5] * 6] * 2000)
            case "write":
                shutil.copytree(argument, sys.argv[sys.argv.index("-o") + 1], dirs_exist_ok=True)
            case "say":
                say(**argument)
            case "print":
                print(argument, flush=True)
            case "sleep":
                time.sleep(argument)
            case "wait for stdin":
                sys.stdin.read()
                (HOME / "let go").touch()
                sys.exit(1)
            case "exit":
                sys.exit(argument)


main()
