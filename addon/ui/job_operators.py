"""Starting and stopping jobs."""

import bpy
from bpy.props import BoolProperty, CollectionProperty, EnumProperty, StringProperty
from bpy.types import Context, OperatorProperties

from ...backend.setpiece import __version__
from ...backend.setpiece.errors import InputError
from ..engine import jobs
from ..engine.environment import current_engine
from ..scene import paths
from ..scene.imports import current_root, parts, photos_of
from ..scene.settings import settings_of
from . import photo_list
from .operator import NO_UNDO, EngineOperator, JobOperator, Operator, api
from .properties import OPTION_FIELDS, options_of, with_option_fields

ADD_TIP = "Place the new photos among those of the Result panel's import, without moving its cameras or its layout"


def why_not_reconstruct(context: Context, photos: int) -> str:
    """What keeps a click from starting a reconstruction of so many inputs."""
    engine = current_engine()
    if job := jobs.running():
        return "The engine is being set up." if job.kind == "SET_UP" else jobs.BUSY
    if engine.problem or engine.needs_asking:
        return "Set up the engine first."
    if not photos:
        return "Add photos or a shot first."
    try:
        paths.results_folder(settings_of(context.scene).results)
        options_of(settings_of(context.scene))
    except InputError as error:
        return str(error).removeprefix("--").capitalize()
    return ""


@with_option_fields
class SETPIECE_OT_reconstruct(JobOperator):
    """Work out the cameras, the mesh and the splats from the photos, and add them to the scene as a new collection"""

    bl_idname = "setpiece.reconstruct"
    bl_label = "Reconstruct"

    inputs: CollectionProperty(
        type=bpy.types.OperatorFileListElement,
        description="Photos, folders, a video or plate.####.exr. Like every argument, it defaults to the panel's",
        options={"SKIP_SAVE"},
    )
    results: StringProperty(description="The folder in which the result gets a new folder", options={"SKIP_SAVE"})
    add: BoolProperty(description="Add the inputs to the panel's import, whose cameras stay", options={"SKIP_SAVE"})

    @classmethod
    def description(cls, context: Context, properties: OperatorProperties) -> str:
        why_not = why_not_reconstruct(context, len(settings_of(context.scene).photos))
        tip = ADD_TIP if properties.add else cls.__doc__
        return f"{tip}.\n\nDisabled: {why_not}" if why_not else str(tip)

    def start(self, context: Context) -> jobs.Job:
        scene = context.scene
        given = {name: getattr(self, name) for name in OPTION_FIELDS if self.properties.is_property_set(name)}
        inputs = [item.name for item in self.inputs] or photo_list.paths_of(scene)
        options, results = options_of(settings_of(scene), **given), self.results or settings_of(scene).results
        return api().start_reconstruction(inputs, options, results=results, add=self.add)


class SETPIECE_OT_mesh_box(JobOperator):
    """Make a new import whose mesh spends all its triangles inside the box. The cameras are not solved again"""

    bl_idname = "setpiece.mesh_box"
    bl_label = "Remesh Inside Box"

    @classmethod
    def objection(cls, context: Context) -> str:
        root = current_root(context.scene)
        if not (root and parts(root, "BOX")):
            return "Add a box first"
        if not photos_of(root):
            return "This import was not reconstructed here, so its photos are not known"
        return why_not_reconstruct(context, photos=2)

    def start(self, context: Context) -> jobs.Job:
        from ..scene import box

        scene, root = context.scene, current_root(context.scene)
        options = options_of(settings_of(scene), only={"mesh"}, box=box.box_option(root, parts(root, "BOX")[0]))
        return api().start_reconstruction(photos_of(root), options, results=settings_of(scene).results)


class SETPIECE_OT_set_up_engine(JobOperator):
    """Install the engine's libraries into Setpiece's own folder and compile its kernels. Blender is not changed"""

    bl_idname = "setpiece.set_up_engine"
    bl_label = "Set Up Engine"

    torch: EnumProperty(
        name="PyTorch",
        items=[
            ("same", "Same", "The build that was last set up, or else the CPU's"),
            ("cpu", "CPU", "Runs on any computer, and on Apple's GPU"),
            ("cuda", "NVIDIA", "Runs the network on an NVIDIA card"),
        ],
        options={"SKIP_SAVE"},
    )
    download: BoolProperty(description="Download what the extension does not carry", options={"SKIP_SAVE"})
    afresh: BoolProperty(description="Redo the parts that seem up to date too", options={"SKIP_SAVE"})

    def start(self, context: Context) -> jobs.Job:
        return api().set_up_engine(None if self.torch == "same" else self.torch, self.download, self.afresh)


class SETPIECE_OT_check_engine(EngineOperator):
    """Report the engine's versions, its device, and anything that is wrong with it"""

    bl_idname = "setpiece.check_engine"
    bl_label = "Check Engine"

    def start(self, context: Context) -> jobs.Job:
        return api().check_engine()


class SETPIECE_OT_cancel(Operator):
    """Stop the job. The scene stays as it is"""

    bl_idname = "setpiece.cancel"
    bl_label = "Cancel"
    bl_options = NO_UNDO

    @classmethod
    def objection(cls, context: Context) -> str:
        job = jobs.running()
        return "Nothing is running" if not job else "It is stopping" if job.cancelled else ""

    def run(self, context: Context) -> None:
        if job := jobs.running():
            job.cancel()


class SETPIECE_OT_copy_details(Operator):
    """Copy the versions and the engine's full output to the clipboard, for a bug report"""

    bl_idname = "setpiece.copy_details"
    bl_label = "Copy Details"
    bl_options = NO_UNDO

    def run(self, context: Context) -> str:
        said = [jobs.latest.failure, *jobs.latest.output, jobs.latest.log] if jobs.latest else []
        context.window_manager.clipboard = "\n".join(
            [f"Setpiece {__version__}, Blender {bpy.app.version_string}", *said]
        )
        return "Copied to the clipboard"


CLASSES = (
    SETPIECE_OT_reconstruct,
    SETPIECE_OT_mesh_box,
    SETPIECE_OT_set_up_engine,
    SETPIECE_OT_check_engine,
    SETPIECE_OT_cancel,
    SETPIECE_OT_copy_details,
)
