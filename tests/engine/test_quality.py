"""Quality floors on real scenes. They are not ours to ship: this runs where they lie beside the checkout."""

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


def python(folder, *words):
    return subprocess.run([sys.executable, *words], check=True, stdout=subprocess.PIPE, cwd=folder).stdout


def real(checkout, name):
    """The scene, and the scorer."""
    if not (scene := checkout.parent / "shared" / "scenes" / name).is_dir():
        pytest.skip(f"{scene} is not here")
    return scene, scene.parents[1] / "tools" / "score.py"


@pytest.mark.slow
@pytest.mark.parametrize("name", FLOORS)
def test_floors(name, checkout, tmp_path):
    scene, scorer = real(checkout, name)
    python(tmp_path, scorer, "split", scene, "photos")
    outputs = "mesh,splats" if "splat_psnr" in FLOORS[name] else "mesh"
    python(tmp_path, "-m", "setpiece", "reconstruct", "photos", "-o", "result", "--only", outputs)
    figures = json.loads(python(tmp_path, scorer, "rate", scene, "result"))
    assert figures["held_out_placed"] == figures["held_out"]
    assert {key: figures[key] for key, floor in FLOORS[name].items() if figures[key] < floor} == {}


@pytest.mark.slow
def test_a_phones_stabiliser_is_not_taken_for_crops(checkout, tmp_path):
    scene, scorer = real(checkout, "living_room")
    python(tmp_path, scorer, "split", scene, "photos")
    python(tmp_path, "-m", "setpiece", "reconstruct", "photos", "-o", "result", "--only=cameras")
    assert json.loads(python(tmp_path, scorer, "rate", scene, "result"))["auc@3"] >= 89


@pytest.mark.slow
def test_a_real_video_is_solved_and_no_part_of_its_set_is_taken_for_a_mover(checkout, tmp_path):
    scene, scorer = real(checkout, "table_video")
    python(tmp_path, "-m", "setpiece", "reconstruct", scene / "video.mp4", "-o", "result", "--only=mesh")
    figures = json.loads(python(tmp_path, scorer, "rate", scene, "result"))
    assert figures["placed"] == 56 and figures["auc@30"] >= 90 and figures["depth_within_3%"] > 65
