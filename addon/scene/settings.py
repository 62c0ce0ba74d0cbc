"""Blender's stubs cannot know the properties that the add-on registers, so they are reached through here."""

from __future__ import annotations

from typing import TYPE_CHECKING, overload

from bpy.types import Object, Scene

if TYPE_CHECKING:
    from ..ui.properties import SetpieceObject, SetpieceScene


@overload
def settings_of(owner: Object) -> SetpieceObject: ...
@overload
def settings_of(owner: Scene) -> SetpieceScene: ...
def settings_of(owner: Object | Scene) -> SetpieceObject | SetpieceScene:
    return owner.setpiece
