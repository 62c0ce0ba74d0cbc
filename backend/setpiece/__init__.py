"""Setpiece's engine; docs/python.md describes the names here. Blender imports this file too, so they load late."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = [
    "Crashed",
    "Engine",
    "InputError",
    "Job",
    "Options",
    "Outcome",
    "Scene",
    "find_jobs",
    "read_scene",
    "reconstruct",
    "run_batch",
]

if TYPE_CHECKING:
    from .api import Engine, read_scene, reconstruct
    from .batch.finding import find_jobs
    from .batch.running import run_batch
    from .batch.values import Job, Outcome
    from .errors import InputError
    from .options import Options
    from .process.faults import Crashed
    from .schema import Scene
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        modules = (
            import_module(home, __name__) for home in (".api", ".process.faults", ".batch.finding", ".batch.running")
        )
        return next(getattr(module, name) for module in modules if hasattr(module, name))
