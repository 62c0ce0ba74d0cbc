import re
import subprocess
import sys

import pytest
from tiny_jobs import write_photos

import setpiece


def test_importing_loads_nothing_else_and_the_api_nothing_heavy():
    code = """import sys, setpiece
print([name for name in sys.modules if name.startswith("setpiece.")])
from setpiece import *
print(sorted({"numpy", "torch", "pycolmap", "distributed", "bpy"} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["[]", "[]"]


@pytest.mark.slow
def test_the_manuals_examples_run(checkout, tmp_path, monkeypatch, capsys):
    write_photos(tmp_path / "photos")
    write_photos(tmp_path / "shots/yard")
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (checkout / "docs/python.md").read_text(), re.DOTALL)
    exec("\n".join(examples), {})
    said = capsys.readouterr().out
    assert 1000 < setpiece.read_scene("result").mesh.triangles <= 20_000
    for words in ("lost does not exist", "100% ", "yard done 4 cameras", "extra done 4 cameras"):
        assert words in said
    blends = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.blend")}
    assert blends == {"scene.blend", "cameras/photos.blend", "results/yard/yard.blend", "results/extra/extra.blend"}
