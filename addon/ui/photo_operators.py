"""Filling and emptying the list of photos."""

import bpy
from bpy.props import BoolProperty, CollectionProperty, StringProperty
from bpy.types import Context, Event, Image

from ...backend.setpiece.ingest.sequences import PHOTO_SUFFIXES, VIDEO_SUFFIXES
from ..scene.held_images import is_held
from ..scene.paths import absolute, given
from ..scene.settings import settings_of
from . import photo_list
from .operator import HIDDEN, HIDDEN_PATH, FileOperator, Operator, Status


class SETPIECE_OT_add_photos(FileOperator):
    """Add photos to the list. With none selected, add all that are in the folder"""

    bl_idname = "setpiece.add_photos"
    bl_label = "Add Photos to Setpiece"

    directory: StringProperty(subtype="DIR_PATH", options=HIDDEN_PATH)
    files: CollectionProperty(type=bpy.types.OperatorFileListElement, options=HIDDEN)
    filter_image: BoolProperty(default=True, options=HIDDEN)
    filter_folder: BoolProperty(default=True, options=HIDDEN)

    def run(self, context: Context) -> str:
        folder = given(self.directory)
        chosen = [folder / file.name for file in self.files if file.name]
        return photo_list.add(context.scene, chosen or photo_list.files_in(folder))


class SETPIECE_OT_add_folder(FileOperator):
    """Add every photo in a folder to the list"""

    bl_idname = "setpiece.add_folder"
    bl_label = "Add Folder"

    directory: StringProperty(subtype="DIR_PATH", options=HIDDEN_PATH)
    filter_image: BoolProperty(default=True, options=HIDDEN)
    filter_folder: BoolProperty(default=True, options=HIDDEN)

    def run(self, context: Context) -> str:
        return photo_list.add(context.scene, photo_list.files_in(given(self.directory)))


class SETPIECE_OT_add_shot(Operator):
    """Choose a video, or any one frame of a numbered sequence, to solve as one animated camera"""

    bl_idname = "setpiece.add_shot"
    bl_label = "Add Shot"

    filepath: StringProperty(subtype="FILE_PATH", options=HIDDEN_PATH)
    filter_image: BoolProperty(default=True, options=HIDDEN)
    filter_movie: BoolProperty(default=True, options=HIDDEN)
    filter_folder: BoolProperty(default=True, options=HIDDEN)

    def invoke(self, context: Context, event: Event) -> Status:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def run(self, context: Context) -> str:
        return photo_list.add_shot(context.scene, given(self.filepath))


class SETPIECE_OT_add_references(Operator):
    """Add the photos of the selected reference images to the list"""

    bl_idname = "setpiece.add_references"
    bl_label = "Add Selected Reference Images"

    @classmethod
    def objection(cls, context: Context) -> str:
        return "" if _references(context) else "Select image empties first"

    def run(self, context: Context) -> str:
        scene, files, said = context.scene, [], []
        for image in _references(context):
            if is_held(image):
                photo_list.add_image(scene, image)
            elif image.source in ("MOVIE", "SEQUENCE"):
                said.append(photo_list.add_shot(scene, absolute(image.filepath, image.library)))
            else:
                files.append(absolute(image.filepath, image.library))
        return "; ".join([*said, photo_list.add(scene, files)] if files else said)


class SETPIECE_OT_remove_photo(Operator):
    """Take the highlighted photo off the list. Its file stays"""

    bl_idname = "setpiece.remove_photo"
    bl_label = "Remove Photo"

    @classmethod
    def objection(cls, context: Context) -> str:
        return "" if settings_of(context.scene).photos else "The list is empty"

    def run(self, context: Context) -> None:
        settings = settings_of(context.scene)
        settings.photos.remove(settings.active_photo)
        settings.active_photo = max(0, min(settings.active_photo, len(settings.photos) - 1))


class SETPIECE_OT_clear_photos(Operator):
    """Take every photo off the list. Their files stay"""

    bl_idname = "setpiece.clear_photos"
    bl_label = "Clear List"
    objection = SETPIECE_OT_remove_photo.objection

    def run(self, context: Context) -> None:
        settings_of(context.scene).photos.clear()
        settings_of(context.scene).active_photo = 0


class SETPIECE_FH_photos(bpy.types.FileHandler):
    bl_label = "Setpiece Photos"
    bl_import_operator = SETPIECE_OT_add_photos.bl_idname
    bl_file_extensions = ";".join(PHOTO_SUFFIXES + VIDEO_SUFFIXES)

    @classmethod
    def poll_drop(cls, context: Context) -> bool:
        return bool(context.area and context.area.type == "VIEW_3D")


def _references(context: Context) -> list[Image]:
    return [obj.data for obj in context.selected_objects if isinstance(obj.data, Image)]


CLASSES = (
    SETPIECE_OT_add_photos,
    SETPIECE_OT_add_folder,
    SETPIECE_OT_add_shot,
    SETPIECE_OT_add_references,
    SETPIECE_OT_remove_photo,
    SETPIECE_OT_clear_photos,
    SETPIECE_FH_photos,
)
