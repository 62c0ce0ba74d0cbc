"""The engine's tree: imports run one way, and caches notice every change of its code."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

import setpiece
from setpiece.core import source
from setpiece.options import OUTPUTS, Options
from setpiece.pipeline.stages import STAGES, stages_for
from setpiece.result import folder

ENGINE = Path(setpiece.__file__).parent
# From the bottom up. Those in one string stand side by side, and do not import each other.
LAYERS = (
    "errors", "schema", "events", "core", "result", "process", "install camera", "ingest", "pretrained", "options",
    "solve predict mesh splats", "export", "pipeline", "api", "batch", "cli", "__main__ __init__",
)  # fmt: skip
SOLVER_LAYERS = ("bundle", "features", "upright __init__", "photos gps", "shot guided markers", "metres")


def imports():
    """Pairs of modules' names in parts, the importer first. Imports inside functions count."""
    for path in ENGINE.rglob("*.py"):
        parts = path.relative_to(ENGINE).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level:
                home = (*parts[: -node.level], *filter(None, (node.module or "").split(".")))
                for name in (alias.name for alias in node.names if alias.name != "__version__"):
                    yield parts, (*home, name) if ENGINE.joinpath(*home, f"{name}.py").exists() else home


@pytest.mark.parametrize(("package", "layers"), [((), LAYERS), (("solve",), SOLVER_LAYERS)])
def test_imports_run_downward_only(package, layers):
    height, depth = {name: level for level, names in enumerate(layers) for name in names.split()}, len(package)
    within = [(one[depth:], other[depth:]) for one, other in imports() if one[:depth] == other[:depth] == package]
    assert len(within) > 50
    assert [(one, other) for one, other in within if one[0] != other[0] and height[one[0]] <= height[other[0]]] == []


def test_no_modules_import_each_other_in_a_circle():
    sorter = graphlib.TopologicalSorter()
    for one, other in imports():
        sorter.add(one, other)
    assert len(list(sorter.static_order())) > 100


def test_only_the_public_modules_lie_at_the_top():
    public = {"__init__", "__main__", "api", "errors", "events", "options", "schema"}
    assert {path.stem for path in ENGINE.glob("*.py")} == public


def test_each_output_gets_the_stages_that_it_needs_in_order():
    wanted = {output: [stage.name for stage in stages_for(Options(only=(output,)))] for output in OUTPUTS}
    assert wanted == {
        "cameras": ["solve", "plates"],
        "mesh": ["solve", "plates", "predict", "mesh", "texture"],
        "splats": ["solve", "plates", "predict", "mesh", "fit", "splats"],
    }
    assert all(set(stage.inputs) <= {one.name for one in STAGES[:at]} for at, stage in enumerate(STAGES))


def test_a_cached_kernel_follows_an_edit_to_what_it_takes_from_other_files(tmp_path):
    (package := tmp_path / "package").mkdir()
    head = "from setpiece.core.kernels import kernel\n"
    (package / "helper.py").write_text(f"{head}from .constant import STEP\n@kernel\ndef up(x): return x + STEP")
    (package / "caller.py").write_text(f"{head}from . import helper\n@kernel\ndef twice(x): return 2 * helper.up(x)")
    code = "from package.caller import twice; print(twice(1), sum(twice.stats.cache_hits.values()))"
    printed = []
    for step in (1, 1, 20):
        (package / "constant.py").write_text(f"STEP = {step}")
        printed.append(subprocess.check_output([sys.executable, "-B", "-c", code], cwd=tmp_path, text=True).split())
    assert printed == [["4", "0"], ["4", "1"], ["42", "0"]]


def test_a_cached_stage_is_made_again_after_an_edit_to_the_engine(tmp_path, monkeypatch):
    (engine := tmp_path / "engine").mkdir()
    monkeypatch.setattr(source, "_ENGINE", engine)
    monkeypatch.setattr(folder, "engine_digest", source.engine_digest.__wrapped__)
    made = []
    for code in ("x = 1", "x = 1", "x = 2"):
        (engine / "module.py").write_text(code)
        with folder.open_result(tmp_path / "result", None) as result:
            result.stage("solve", (), lambda work, code=code: made.append(code))
    assert made == ["x = 1", "x = 2"]
