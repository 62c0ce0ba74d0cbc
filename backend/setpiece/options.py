"""A job's options, from which the CLI's flags and the panel's fields derive. Standard library only."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from .errors import InputError
from .pretrained.catalogue import Task, models_for
from .schema import FULL_FRAME_MM

QUALITIES = {
    "draft": "Coarse depth, and splats without fine-tuning, for a first look",
    "standard": "A result to work with",
    "high": "Finer depth, more triangles and longer fine-tuning",
}
OUTPUTS = {
    "cameras": "A camera for each photo, with the photo as its background",
    "mesh": "One textured surface",
    "splats": "Gaussian splats",
}
DEVICES = {
    "auto": "A GPU where there is one, else the CPU",
    "cpu": "The CPU",
    "cuda": "An NVIDIA GPU",
    "mps": "An Apple GPU",
}
MODELS = {
    "auto": "A pretrained model where one is installed and matching falls short, else the bundled network alone",
    "bundled": "The bundled network alone",
    **{model.name: f"{model.title}, which must be installed" for model in models_for(Task.GEOMETRY)},
}
BOX_NUMBERS = ("X", "Y", "Z", "WIDTH", "DEPTH", "HEIGHT", "RX", "RY", "RZ")
_RANGES = {"focal": (1, 5000), "sensor": (1, 200), "fps": (1, 1000), "marker_size": (0.001, 10)}


@dataclass(frozen=True)
class About:
    """How an option is shown to people."""

    label: str
    help: str
    choices: dict[str, str] = field(default_factory=dict)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _option(default: Any, label: str, help: str, choices: dict[str, str] | None = None) -> Any:
    return field(default=default, metadata={"about": About(label, help, choices or {})})


@dataclass(frozen=True)
class Options:
    """Everything about a job but its inputs and its result folder. Each field is the flag of its name."""

    quality: str = _option("standard", "Quality", "How much time to spend on the mesh and the splats", QUALITIES)
    only: tuple[str, ...] = _option(tuple(OUTPUTS), "Outputs", "What to make. Cameras always come", OUTPUTS)
    device: str = _option("auto", "Device", "Where the network runs", DEVICES)
    model: str = _option("auto", "Model", "What proposes cameras and depth where matching fails", MODELS)
    triangles: int = _option(0, "Triangles", "The most triangles in the mesh. 0 leaves it to the quality")
    splats: int = _option(0, "Splats", "The most splats. 0 leaves it to the quality")
    box: tuple[float, ...] | None = _option(
        None, "Box", "Mesh only this box of the result's frame: its centre, its size and its XYZ rotation in degrees"
    )
    focal: float = _option(
        0.0, "Focal Length", "Lock the lens of the shot, or else of the photos, to these millimetres. 0 solves it"
    )
    sensor: float = _option(FULL_FRAME_MM, "Sensor", "The millimetres of sensor that the picture's long side covers")
    fps: float = _option(0.0, "Frame Rate", "The shot's frames a second. 0 takes a video's own, or 24 for a sequence")
    masks: Path | None = _option(  # noqa: RUF009
        None, "Masks", "A folder of masks, each named after its photo or frame. What is black in them is ignored"
    )
    cameras: Path | None = _option(  # noqa: RUF009
        None,
        "Cameras",
        "Keep the cameras and frame of this result, COLMAP project or transforms.json, and add the other photos",
    )
    reuse: Path | None = _option(None, "Reuse", "An earlier result whose finished stages may be taken over")  # noqa: RUF009
    marker_size: float = _option(
        0.0, "Marker Size", "The side of the printed markers' black square in metres, for real scale. 0 looks for none"
    )

    def __post_init__(self) -> None:
        for name, about in ABOUT.items():
            value = getattr(self, name)
            for word in value if isinstance(value, tuple) else (value,):
                if about.choices and word not in about.choices:
                    raise InputError(f"--{name} takes {', '.join(about.choices)}, not {word!r}.")
            if name in ("triangles", "splats") and (value < 0 or 0 < value < 100):
                raise InputError(f"--{name} takes 0 or a number from 100 up, not {value}.")
        for name, (least, most) in _RANGES.items():
            if not (least <= (value := getattr(self, name)) <= most or value == getattr(Options, name)):
                raise InputError(f"{flag(name)} takes a number from {least} to {most}, not {value}.")
        if self.box is not None and (len(self.box) != len(BOX_NUMBERS) or not min(self.box[3:6]) > 0):
            raise InputError(f"--box takes {' '.join(BOX_NUMBERS)}, with a size above zero.")

    def focal_px(self, width: int, height: int) -> float | None:
        """The locked focal length in the pixels of a picture of this size."""
        return self.focal / self.sensor * max(width, height) if self.focal else None

    def arguments(self) -> list[str]:
        """The command-line words that give these options."""
        words = []
        for name in ABOUT:
            value = getattr(self, name)
            if name == "box" and value:
                words += ["--box", *(f"{number:.9f}" for number in value)]
            elif value is not None:
                words.append(f"{flag(name)}={','.join(value) if isinstance(value, tuple) else value}")
        return words


ABOUT: dict[str, About] = {option.name: option.metadata["about"] for option in fields(Options)}
