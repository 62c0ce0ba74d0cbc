import bpy
import pytest


def listed(scene):
    return [photo.name for photo in scene.setpiece.photos]


def test_files_folders_and_references(scene, result):
    plates = result / "plates"
    (plates / "notes.txt").touch()
    bpy.ops.setpiece.add_photos(directory=str(plates), files=[{"name": "02.jpg"}])
    bpy.ops.setpiece.add_folder(directory=str(plates))
    assert listed(scene) == ["02.jpg", "00.jpg", "01.jpg"]
    bpy.ops.setpiece.remove_photo()
    assert listed(scene) == ["00.jpg", "01.jpg"]
    bpy.ops.setpiece.clear_photos()
    bpy.ops.object.empty_add(type="IMAGE")
    bpy.context.object.data = bpy.data.images.load(str(plates / "01.jpg"))
    bpy.ops.setpiece.add_references()
    assert listed(scene) == ["01.jpg"]


def test_a_folder_without_photos_says_so(tmp_path):
    with pytest.raises(RuntimeError, match="No photos"):
        bpy.ops.setpiece.add_folder(directory=str(tmp_path))


def test_a_disabled_button_says_why():
    with pytest.raises(RuntimeError, match="Select image empties first"):
        bpy.ops.setpiece.add_references()


def test_every_operator_has_a_tooltip():
    operators = [getattr(bpy.ops.setpiece, name).get_rna_type() for name in dir(bpy.ops.setpiece)]
    assert len(operators) > 10 and all(len(operator.description) > 20 for operator in operators)
