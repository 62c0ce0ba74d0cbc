"""A job's options, from which the CLI's flags and the panel's fields derive. Standard library only."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from .errors import InputError

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png")

QUALITIES = {
    "draft": "Coarse depth and unpolished splats, for a first look",
    "standard": "A result to work with",
    "high": "Finer depth, more triangles and a longer polish",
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
BOX_NUMBERS = ("X", "Y", "Z", "WIDTH", "DEPTH", "HEIGHT", "RX", "RY", "RZ")


@dataclass(frozen=True)
class About:
    """How an option is shown to people."""

    label: str
    help: str
    choices: dict[str, str] = field(default_factory=dict)


def _option(default: Any, label: str, help: str, choices: dict[str, str] | None = None) -> Any:
    return field(default=default, metadata={"about": About(label, help, choices or {})})


@dataclass(frozen=True)
class Options:
    """Everything about a job but its inputs and its result folder. Each field is the flag of its name."""

    quality: str = _option("standard", "Quality", "How much time to spend on the mesh and the splats", QUALITIES)
    only: tuple[str, ...] = _option(tuple(OUTPUTS), "Outputs", "What to make. Cameras always come", OUTPUTS)
    device: str = _option("auto", "Device", "Where the network runs", DEVICES)
    triangles: int = _option(0, "Triangles", "The most triangles in the mesh. 0 leaves it to the quality")
    splats: int = _option(0, "Splats", "The most splats. 0 leaves it to the quality")
    box: tuple[float, ...] | None = _option(
        None, "Box", "Mesh only this box of the result's frame: its centre, its size and its XYZ rotation in degrees"
    )
    cameras: Path | None = _option(None, "Cameras", "Keep the cameras and the frame of this COLMAP model")  # noqa: RUF009
    reuse: Path | None = _option(None, "Reuse", "An earlier result whose finished stages may be taken over")  # noqa: RUF009

    def __post_init__(self) -> None:
        for name, about in ABOUT.items():
            value = getattr(self, name)
            for word in value if isinstance(value, tuple) else (value,):
                if about.choices and word not in about.choices:
                    raise InputError(f"--{name} takes {', '.join(about.choices)}, not {word!r}.")
            if isinstance(value, int) and (value < 0 or 0 < value < 100):
                raise InputError(f"--{name} takes 0 or a number from 100 up, not {value}.")
        if self.box is not None and (len(self.box) != len(BOX_NUMBERS) or not min(self.box[3:6]) > 0):
            raise InputError(f"--box takes {' '.join(BOX_NUMBERS)}, with a size above zero.")

    def arguments(self) -> list[str]:
        """The command-line words that give these options."""
        words = []
        for name in ABOUT:
            value = getattr(self, name)
            if name == "box" and value:
                words += ["--box", *(f"{number:.9f}" for number in value)]
            elif value is not None:
                words.append(f"--{name}={','.join(value) if isinstance(value, tuple) else value}")
        return words


ABOUT: dict[str, About] = {option.name: option.metadata["about"] for option in fields(Options)}
