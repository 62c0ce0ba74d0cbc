"""What Setpiece keeps in a .blend: `scene.setpiece` and `object.setpiece`."""

# Blender reads these classes' annotations, so they must not be postponed.

from collections.abc import Callable
from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    IntVectorProperty,
    PointerProperty,
    StringProperty,
)

from ...backend.setpiece.options import ABOUT, Options
from ..scene import imports

OPTION_FIELDS = ("quality", "only", "device", "triangles", "splats")
FOLDER_OPTIONS: Any = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5, 0) else set()
_ACRONYMS = ("cpu", "cuda", "mps")


def with_option_fields(cls: Any) -> Any:
    """Give a property group or an operator a property for each of the engine's options that is a plain choice."""
    flags = {"SKIP_SAVE"} if issubclass(cls, bpy.types.Operator) else set()
    for name in OPTION_FIELDS:
        about, default = ABOUT[name], getattr(Options, name)
        shown: Any = {"name": about.label, "description": about.help, "options": flags}
        items = [
            (word, word.upper() if word in _ACRONYMS else word.title(), tip) for word, tip in about.choices.items()
        ]
        if isinstance(default, tuple):
            field = EnumProperty(items=items, default=set(default), **shown | {"options": flags | {"ENUM_FLAG"}})
        elif items:
            field = EnumProperty(items=items, default=default, **shown)
        else:
            field = IntProperty(default=default, min=0, soft_max=5_000_000, step=10_000, **shown)
        cls.__annotations__[name] = field
    return cls


def options_of(settings: Any, **overrides: Any) -> Options:
    values = {name: getattr(settings, name) for name in OPTION_FIELDS} | overrides
    only = tuple(name for name in ABOUT["only"].choices if name in values["only"] or name == "cameras")
    values["only"] = only
    return Options(**values)


class SetpiecePhoto(bpy.types.PropertyGroup):
    path: StringProperty()
    state: EnumProperty(items=[(state, state, "") for state in ("NEW", "PLACED", "LEFT_OUT")])
    error: FloatProperty(description="Mean error of its tie points in pixels; negative if it has none")
    reason: StringProperty(description="Why it was left out")
    camera: StringProperty(description="Its name in the result")
    plate: StringProperty()


def _output(name: str) -> Any:
    """A checkbox for one member of `only`."""

    def put(self: Any, wanted: bool) -> None:
        self.only = self.only | {name} if wanted else self.only - {name}

    tip = ABOUT["only"].choices[name]
    return BoolProperty(name=name.title(), description=tip, get=lambda self: name in self.only, set=put, options=set())


@with_option_fields
class SetpieceScene(bpy.types.PropertyGroup):
    make_mesh: _output("mesh")
    make_splats: _output("splats")
    photos: CollectionProperty(type=SetpiecePhoto)
    active_photo: IntProperty(name="Photo", description="The photo whose details are shown", options=set())
    results: StringProperty(
        name="Results",
        description="The folder that keeps the results. If empty, a folder named setpiece beside this .blend file",
        subtype="DIR_PATH",
        options=FOLDER_OPTIONS,
    )
    root: PointerProperty(type=bpy.types.Object)


def _switch(
    name: str, tip: str, targets: Callable[[Any], list[Any]], get: Callable[..., Any], put: Callable[..., Any]
) -> Any:
    """A root's checkbox that stores nothing: it reads and writes the things that it stands for."""

    def put_all(self: Any, value: bool) -> None:
        for target in targets(self.id_data):
            put(target, value)

    def get_any(self: Any) -> bool:
        return any(get(target) for target in targets(self.id_data))

    return BoolProperty(name=name, description=tip, get=get_any, set=put_all, options=set())


def _shown(name: str, tip: str, *roles: str) -> Any:
    return _switch(name, tip, lambda root: imports.parts(root, *roles), lambda obj: not obj.hide_viewport, imports.show)


def _lit_switches(root: Any) -> list[Any]:
    return [switch for obj in imports.parts(root, "MESH") if (switch := imports.lit_switch(obj))]


def _crop(modifier: Any, on: bool) -> None:
    modifier.show_viewport = modifier.show_render = on


def _plate_opacity(self: Any) -> float:
    return next((plate.alpha for plate in imports.plates(self.id_data)), 0.0)


def _fade_plates(self: Any, opacity: float) -> None:
    for plate in imports.plates(self.id_data):
        plate.alpha = opacity


class SetpieceObject(bpy.types.PropertyGroup):
    role: EnumProperty(items=[(role, role, "") for role in imports.ROLES])
    photo: StringProperty(description="The name of a camera's photo in the result")
    resolution: IntVectorProperty(size=2, description="Of a camera's photo")
    inputs: StringProperty(description="The photos that made this import, as a JSON list")
    notes: StringProperty(description="What the user should know about this import, a line each")

    show_mesh: _shown("Mesh", "Show the mesh in the viewport and in renders", "MESH")
    show_splats: _shown("Splats", "Show the splats in the viewport and in renders", "SPLATS")
    show_shell: _shown("Shell", "Show the splats of the sky and the far background", "SHELL")
    lit: _switch(
        "Lit by the Scene",
        "Let the scene's lights shade the mesh. When off, it shows the photos' own light",
        _lit_switches,
        lambda switch: switch.default_value > 0.5,
        lambda switch, on: setattr(switch, "default_value", on),
    )
    crop: _switch(
        "Crop to Box",
        "Leave out the mesh and the splats outside the box. Nothing is deleted",
        imports.crops,
        lambda modifier: modifier.show_render,
        _crop,
    )
    plate_opacity: FloatProperty(
        name="Photo Opacity",
        description="Fade the photo over the scene while looking through its camera",
        subtype="FACTOR",
        min=0,
        max=1,
        get=_plate_opacity,
        set=_fade_plates,
        options=set(),
    )


CLASSES = (SetpiecePhoto, SetpieceScene, SetpieceObject)
