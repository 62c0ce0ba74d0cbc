"""Quality floors on two real scenes. They are not ours to ship: this runs where they lie beside the checkout."""

import json
import subprocess
import sys

import pytest

FLOORS = {
    "fountain": {
        "placed": 10,
        "auc@3": 85,
        "mesh_psnr": 29,
        "mesh_covers_%": 93,
        "points_on_mesh_%": 96.4,
        "splat_psnr": 28.5,
        "splat_covers_%": 85,
    },
    "lounge": {
        "placed": 40,
        "auc@30": 78.8,
        "mesh_psnr": 19.9,
        "mesh_covers_%": 68.4,
        "points_on_mesh_%": 24.6,
        "depth_within_3%": 65,
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FLOORS)
def test_floors(name, checkout, tmp_path):
    shared = checkout.parent / "shared"
    if not (scene := shared / "scenes" / name).is_dir():
        pytest.skip(f"{scene} is not here")

    def python(*words):
        return subprocess.run([sys.executable, *words], check=True, stdout=subprocess.PIPE, cwd=tmp_path).stdout

    python(shared / "tools" / "score.py", "split", scene, "photos")
    outputs = "mesh,splats" if "splat_psnr" in FLOORS[name] else "mesh"
    python("-m", "setpiece", "reconstruct", "photos", "-o", "result", "--only", outputs)
    figures = json.loads(python(shared / "tools" / "score.py", "rate", scene, "result"))
    assert figures["held_out_placed"] == figures["held_out"]
    assert {key: figures[key] for key, floor in FLOORS[name].items() if figures[key] < floor} == {}
