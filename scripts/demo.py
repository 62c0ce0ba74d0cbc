"""Set up .venv, and turn the sample photos into a result folder, a .blend and a picture in out/."""

from environment import ROOT, development, run

PHOTOS = ROOT / "samples" / "courtyard" / "photos"
OUT = ROOT / "out"

if __name__ == "__main__":
    python = development()
    result, blend, picture = OUT / "courtyard", OUT / "courtyard.blend", OUT / "courtyard.png"
    without_blender = str(python.parent)  # so that the bpy that renders the file is the one that saves it
    run(python, "-m", "setpiece", "reconstruct", PHOTOS, "-o", result, "--blend", blend, PATH=without_blender)
    run(python, ROOT / "scripts" / "render.py", blend, picture)
    print(f"Open {blend} in Blender, or look at {picture}.")
