"""What Setpiece keeps in a .blend: `scene.setpiece` and `object.setpiece`."""

# Blender reads these classes' annotations, so they must not be postponed.

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, TypeVar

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
from bpy.types import Modifier, NodeSocketFloatFactor, Object, Scene

from ...backend.setpiece.options import ABOUT, Options
from ..scene import imports, optics, paths, viewport
from ..scene.settings import settings_of

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import PropertyFlagItems

T = TypeVar("T")

OPTION_FIELDS = (
    "quality",
    "only",
    "device",
    "model",
    "triangles",
    "splats",
    "focal",
    "sensor",
    "fps",
    "masks",
    "marker_size",
)
RELATIVE: set["PropertyFlagItems"] = (
    {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5, 0) else set()
)  # lets a path start with //
_SPELLINGS = {"cpu": "CPU", "cuda": "CUDA", "mps": "MPS", "da3-small": "DA3 Small", "da3-base": "DA3 Base"}
EYE_HEIGHT = 1.6  # metres
_DIGITS = 6  # of a float property that count: 23.976 is stored as 23.97599983


def with_option_fields(cls: type[T]) -> type[T]:
    """Give a property group or an operator a property for each of the engine's options that the panel shows."""
    flags = {"SKIP_SAVE"} if issubclass(cls, bpy.types.Operator) else set()
    for name in OPTION_FIELDS:
        about, default = ABOUT[name], getattr(Options, name)
        shown: Any = {"name": about.label, "description": about.help, "options": flags}
        items = [(word, _SPELLINGS.get(word, word.title()), tip) for word, tip in about.choices.items()]
        if isinstance(default, tuple):
            field = EnumProperty(items=items, default=set(default), **shown | {"options": flags | {"ENUM_FLAG"}})
        elif items:
            field = EnumProperty(items=items, default=default, **shown)
        elif default is None:
            field = StringProperty(subtype="DIR_PATH", **shown | {"options": flags | RELATIVE})
        elif isinstance(default, float):
            unit: Literal["NONE", "CAMERA"] = "CAMERA" if name in ("focal", "sensor") else "NONE"
            step = 1 if name == "marker_size" else 100  # in hundredths
            field = FloatProperty(default=default, min=0, step=step, precision=3, unit=unit, **shown)
        else:
            field = IntProperty(default=default, min=0, soft_max=5_000_000, step=10_000, **shown)
        cls.__annotations__[name] = field
    return cls


def options_of(settings: "SetpieceScene", **overrides: Any) -> Options:
    values = {name: getattr(settings, name) for name in OPTION_FIELDS} | overrides
    only = tuple(name for name in ABOUT["only"].choices if name in values["only"] or name == "cameras")
    typed = {name: float(f"{value:.{_DIGITS}g}") for name, value in values.items() if isinstance(value, float)}
    masks = paths.given(values["masks"]) if values["masks"] else None
    fields: dict[str, Any] = values | typed | {"only": only, "masks": masks}
    return Options(**fields)


class SetpiecePhoto(bpy.types.PropertyGroup):
    path: StringProperty(description="In full; for a held image, the name of the file that it is written to")
    is_shot: BoolProperty(description="It is a video, or the pattern of a sequence")
    held: BoolProperty(description="It is an image of this .blend")
    image: PointerProperty(type=bpy.types.Image)
    state: EnumProperty(items=[(state, state, "") for state in ("NEW", "PLACED", "UNCHECKED", "LEFT_OUT")])
    error: FloatProperty(description="Mean error of its tie points in pixels; negative if it has none")
    reason: StringProperty(description="Why it was left out")
    camera: StringProperty(description="Its name in the result")
    plate: StringProperty()


def _output(name: str) -> object:
    """A checkbox for one member of `only`."""

    def put(self: "SetpieceScene", wanted: bool) -> None:
        self.only = self.only | {name} if wanted else self.only - {name}

    tip = ABOUT["only"].choices[name]
    return BoolProperty(name=name.title(), description=tip, get=lambda self: name in self.only, set=put, options=set())


def _length(stored: str, name: str, tip: str) -> object:
    """A length that is kept in metres, so that its default suits a scene in any unit."""

    def get(self: "SetpieceScene") -> float:
        return float(getattr(self, stored)) / imports.unit_length(self.id_data)

    def put(self: "SetpieceScene", length: float) -> None:
        setattr(self, stored, length * imports.unit_length(self.id_data))

    return FloatProperty(name=name, description=tip, subtype="DISTANCE", min=0, get=get, set=put, options=set())


@with_option_fields
class SetpieceScene(bpy.types.PropertyGroup):
    if TYPE_CHECKING:
        id_data: Scene
        only: set[str]  # the one option field that is read by its name
    make_mesh: _output("mesh")
    make_splats: _output("splats")
    photos: CollectionProperty(type=SetpiecePhoto)
    active_photo: IntProperty(name="Photo", description="The photo whose details are shown", options=set())
    results: StringProperty(
        name="Results",
        description="The folder that keeps the results. If empty, a folder named setpiece beside this .blend file",
        subtype="DIR_PATH",
        options=RELATIVE,
    )
    root: PointerProperty(type=bpy.types.Object)
    distance_metres: FloatProperty(default=1)
    height_metres: FloatProperty(default=EYE_HEIGHT)
    distance: _length("distance_metres", "Distance", "The real distance between the two points that you pick")
    height: _length("height_metres", "Camera Height", "The lens's real height above the floor, in the current frame")


def _switch(
    name: str, tip: str, targets: Callable[[Object], list[T]], get: Callable[[T], bool], put: Callable[[T, bool], None]
) -> object:
    """A root's checkbox that stores nothing: it reads and writes the things that it stands for."""

    def put_all(self: "SetpieceObject", value: bool) -> None:
        for target in targets(self.id_data):
            put(target, value)

    def get_any(self: "SetpieceObject") -> bool:
        return any(get(target) for target in targets(self.id_data))

    return BoolProperty(name=name, description=tip, get=get_any, set=put_all, options=set())


def _show(obj: Object, shown: bool) -> None:
    imports.show(obj, shown)
    if shown and settings_of(obj).role in viewport.SPLAT_ROLES:
        for space in viewport.spaces(window.screen for window in bpy.context.window_manager.windows):
            viewport.use_flat_light(space)


def _shown(name: str, tip: str, *roles: str) -> object:
    return _switch(name, tip, lambda root: imports.parts(root, *roles), lambda obj: not obj.hide_viewport, _show)


def _lit_switches(root: Object) -> list[NodeSocketFloatFactor]:
    return [switch for obj in imports.parts(root, "MESH") if (switch := imports.lit_switch(obj))]


def _crop(modifier: Modifier, on: bool) -> None:
    modifier.show_viewport = modifier.show_render = on


def _plate_opacity(self: "SetpieceObject") -> float:
    return next((plate.alpha for plate in imports.plates(self.id_data)), 0.0)


def _fade_plates(self: "SetpieceObject", opacity: float) -> None:
    for plate in imports.plates(self.id_data):
        plate.alpha = opacity


def _set_overscan(self: "SetpieceObject", on: bool) -> None:
    """A scene that renders this camera at its resolution goes on doing so."""
    from ..scene import compositing

    camera, before = self.id_data, self.resolution[:]
    optics.set_overscan(camera, on)
    for scene in bpy.data.scenes:
        if scene.camera == camera and (scene.render.resolution_x, scene.render.resolution_y) == before:
            scene.render.resolution_x, scene.render.resolution_y = self.resolution
            compositing.follow(scene, camera)


class SetpieceObject(bpy.types.PropertyGroup):
    if TYPE_CHECKING:
        id_data: Object
    role: EnumProperty(items=[(role, role, "") for role in imports.ROLES])
    photo: StringProperty(description="The name of a camera's photo in the result")
    resolution: IntVectorProperty(size=2, description="What a camera renders")
    margin: IntVectorProperty(size=2, description="The pixels that a camera's plate adds to the footage on each side")
    overscanned: BoolProperty(description="The camera's frame includes that margin")
    checked: BoolProperty(description="Matches with other photos confirm the camera", default=True)
    fps: FloatProperty(description="Of a shot's camera; 0 for a photo's")
    frames: IntVectorProperty(size=2, description="A shot's first and last frame")
    real_scale: FloatProperty(description="The metres in a unit of the result, once they are known")
    scale_from: StringProperty(description="What gave the result its metres, as in scene.json")
    solved_with: StringProperty(description="The options that bear on this import's cameras")
    kept_cameras: BoolProperty(description="Its cameras were taken over from another result")
    inputs: StringProperty(description="The photos that made this import, as a JSON list")
    notes: StringProperty(description="What the user should know about this import, a line each")

    show_mesh: _shown("Mesh", "Show the mesh in the viewport and in renders", "MESH")
    show_points: _shown("Points", "Show the tie points, to pick and to snap to", "POINTS")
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
    overscan: BoolProperty(
        name="Overscan",
        description="Widen the sensor and the resolution to the whole plate, for a render that will be distorted again",
        get=lambda self: self.overscanned,
        set=_set_overscan,
        options=set(),
    )
    plate_opacity: FloatProperty(
        name="Plate Opacity",
        description="Fade the plate over the scene while looking through its camera",
        subtype="FACTOR",
        min=0,
        max=1,
        get=_plate_opacity,
        set=_fade_plates,
        options=set(),
    )


CLASSES = (SetpiecePhoto, SetpieceScene, SetpieceObject)
