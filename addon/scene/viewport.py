"""The 3D views' settings that bear on how an import looks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from bpy.types import Area, Object, Scene, Screen, SpaceView3D
from mathutils import Matrix, Quaternion, Vector

from .imports import parts
from .settings import settings_of

VIEW_TRANSFORM = "Standard"
SPLAT_ROLES = "SPLATS", "SHELL"
STEP_BACK = 2.2  # times the farthest camera's distance
SIDEBAR_SHIFT = 0.13  # of the view's distance; it centres the scene in what the sidebar leaves free
LOOK_DOWN = 0.3  # radians
FILL = 0.9  # of the view, by a camera's frame


def spaces(screens: Iterable[Screen]) -> list[SpaceView3D]:
    return [
        space for screen in screens for area in screen.areas if isinstance(space := area.spaces.active, SpaceView3D)
    ]


def welcome(root: Object, screens: Iterable[Screen], frame: bool = True) -> None:
    """Show a new import in colour and, with `frame`, from a little behind and above its middle camera."""
    cameras = parts(root, "CAMERA")
    for space in spaces(screens):
        if any(not obj.hide_viewport for obj in parts(root, *SPLAT_ROLES)):
            use_flat_light(space)
        if space.shading.color_type == "MATERIAL":  # objects without a texture keep their material's colour
            space.shading.color_type = "TEXTURE"
        if frame and cameras:
            frame_poses(space, [root.matrix_basis @ camera.matrix_basis for camera in cameras])


def frame_poses(space: SpaceView3D, poses: Sequence[Matrix]) -> None:
    """The engine puts the subject near the origin."""
    view, middle = space.region_3d, poses[len(poses) // 2]
    if view.view_perspective != "CAMERA":
        view.view_distance = STEP_BACK * (max(pose.translation.length for pose in poses) or middle.median_scale)
        see_as_far_as(space, view.view_distance)
        aside = SIDEBAR_SHIFT * view.view_distance * space.show_region_ui
        view.view_location = middle.translation + middle.to_quaternion() @ Vector(
            (aside, 0, -middle.translation.length)
        )
        view.view_rotation = middle.to_quaternion() @ Quaternion((1, 0, 0), -LOOK_DOWN)


def move_along(space: SpaceView3D, change: Matrix) -> None:
    """Keep an import in view that was moved and scaled by `change`."""
    view = space.region_3d
    view.view_location, view.view_distance = change @ view.view_location, view.view_distance * change.median_scale
    see_as_far_as(space, view.view_distance)


def see_as_far_as(space: SpaceView3D, distance: float) -> None:
    """In a scene of millimetres, Blender's usual clipping ends a metre from the eye."""
    if (more := 10 * distance / space.clip_end) > 1:
        space.clip_start, space.clip_end = space.clip_start * more, space.clip_end * more


def use_photo_colours(scene: Scene, space: SpaceView3D | None) -> None:
    scene.view_settings.view_transform = VIEW_TRANSFORM  # type: ignore[assignment]
    if space:
        use_flat_light(space)


def use_flat_light(space: SpaceView3D) -> None:
    """Splats hold the photos' light. Solid mode's own would shade each by its tilt, and make confetti of them."""
    if space.shading.type == "SOLID":
        space.shading.light, space.shading.color_type = "FLAT", "TEXTURE"


def has_photo_colours(scene: Scene, space: SpaceView3D) -> bool:
    shading = space.shading
    flat = shading.type != "SOLID" or (shading.light, shading.color_type) == ("FLAT", "TEXTURE")
    return flat and scene.view_settings.view_transform == VIEW_TRANSFORM


def look_through(space: SpaceView3D, area: Area, camera: Object) -> None:
    """Fit the camera's frame into the part of the view that the sidebar and the toolbar leave free."""
    space.camera = camera
    view = space.region_3d
    if view.view_perspective == "CAMERA":  # keep the user's zoom from one photo to the next
        return
    view.view_perspective = "CAMERA"
    regions = {region.type: region for region in area.regions}
    window, left, right = regions["WINDOW"], regions["TOOLS"].width, regions["UI"].width
    width, height = settings_of(camera).resolution
    fit = FILL * min((window.width - left - right) / width, window.height / height)
    zoom = max(0.05, fit * width / window.width)  # the frame's width as a share of the view's
    view.view_camera_zoom = (2 * zoom**0.5 - 2**0.5) * 50  # the inverse of BKE_screen_view3d_zoom_to_fac
    view.view_camera_offset = ((right - left) / (4 * zoom * window.width), 0)  # type: ignore[assignment]
