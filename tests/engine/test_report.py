"""The HTML report, read back by a parser."""

import base64
import io
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser

import cv2
import numpy as np
import OpenEXR
import pytest
from PIL import Image

from setpiece.core.values import Mesh, Surface
from setpiece.export.glb import write_glb
from setpiece.export.report import write_report
from setpiece.schema import FORMAT, Camera, Frame, LeftOut, Lens, MeshFile, Pinhole, Scene, Shot

PINHOLE = Pinhole(320, 240, 200.0, 160.0, 120.0)
NO_POINTS = np.zeros((0, 3))
GREY = 128


def pose(x=0.0, y=0.0):
    """At (x, y, 0), looking along Y."""
    return ((1.0, 0.0, 0.0, -x), (0.0, 0.0, -1.0, 0.0), (0.0, 1.0, 0.0, -y))


def scene_of(photos=1, **changes):
    cameras = tuple(Camera(f"{n}.jpg", 0, pose(n), 0.2 + n % 7 / 10, "plate.jpg", PINHOLE) for n in range(photos))
    lenses = (Lens(320, 240, 200.0, 200.0, 160.0, 120.0),)
    return replace(Scene(FORMAT, "1", "draft", lenses, cameras, (), None, None, (), {"solve": 1.0}), **changes)


def shot_of(numbers, suffix="jpg"):
    frames = tuple(Frame(n, f"{n}.jpg", 0, pose(n / 1000), 0.3 + n % 5 / 100, 200.0) for n in numbers)
    return Shot("walk.mov", 24.0, frames, PINHOLE, (0, 0), f"plate.####.{suffix}", "sRGB", "u.exr", "r.exr", True)


class Page(HTMLParser):
    def __init__(self, folder, scene, points=NO_POINTS):
        super().__init__()
        Image.new("RGB", (320, 240), (GREY,) * 3).save(folder / "plate.jpg")
        write_report(scene, folder.joinpath, points, folder / "report.html")
        self.source, self.elements, self.text = (folder / "report.html").read_text("utf-8"), [], ""
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.elements.append({"tag": tag, **dict(attributes)})

    def handle_data(self, data):
        self.text += data

    def having(self, key, value):
        return [element for element in self.elements if element.get(key) == value]

    def pictures(self):
        files = [base64.b64decode(image["src"].split(",")[1]) for image in self.having("tag", "img")]
        return [np.asarray(Image.open(io.BytesIO(file)), int) for file in files]

    def ink(self):
        return self.pictures()[0][..., 1] > 150


def wall(half, distance, cuts):
    """A square that faces the camera, as vertices and faces."""
    x, z = np.meshgrid(*[np.linspace(-half, half, cuts + 1)] * 2)
    corner = np.arange((cuts + 1) ** 2).reshape(x.shape)[:-1, :-1].reshape(-1, 1)
    faces = (corner + np.array([0, 1, cuts + 2, 0, cuts + 2, cuts + 1])).reshape(-1, 3)
    return np.column_stack([x.ravel(), np.full(x.size, distance), z.ravel()]), faces


def with_mesh(folder, vertices, faces):
    uvs, texture = np.zeros((len(faces), 3, 2), np.float32), np.zeros((4, 4, 3), np.uint8)
    surface = Surface(vertices.astype(np.float32), faces.astype(np.int32), np.zeros(len(faces), bool), ())
    write_glb(Mesh(surface, uvs, texture), folder / "mesh.glb")
    return Page(folder, scene_of(mesh=MeshFile("mesh.glb", len(faces))))


def test_names_stay_text_and_nothing_is_fetched(tmp_path):
    evil = "\"'><script>alert(1)</script><img src=//x> &amp; 场景"
    camera = replace(scene_of().cameras[0], name=f"photo{evil}", checked=False)
    shot = replace(shot_of([1, 2]), name=f"shot{evil}", colour_space=f"space{evil}")
    left_out = (LeftOut(f"out{evil}", f"reason{evil}"),)
    page = Page(tmp_path, scene_of(cameras=(camera,), shot=shot, left_out=left_out, notices=(f"notice{evil}",)))
    assert all(f"{word}{evil}" in page.text for word in ("photo", "shot", "space", "out", "reason", "notice"))
    assert "Unchecked cameras" in page.text
    assert not page.having("tag", "script")
    links = [element[key] for element in page.elements for key in ("src", "href") if key in element]
    assert links and all(link.startswith("data:image/jpeg") for link in links)
    assert "url(" not in page.source and str(tmp_path) not in page.source


def test_tie_points_are_drawn_where_they_project(tmp_path):
    rows, columns = np.nonzero(Page(tmp_path, scene_of(), np.array([[1.0, 4, 0.5], [0, -4, 0]])).ink())
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx((210, 95), abs=0.5)


def test_the_wireframe_leaves_out_hidden_lines(tmp_path):
    (near, near_faces), (far, far_faces) = wall(0.5, 2, 1), wall(2, 4, 10)
    ink = with_mesh(tmp_path, np.vstack([near, far]), np.vstack([near_faces, far_faces + len(near)])).ink()
    assert ink[75:165, 109:112].any(1).all()  # the near wall's left edge
    assert not ink[75:110, 115:150].any()  # between its edges, with the far wall's lines behind
    assert ink[25:65, 65:255].mean() > 0.05
    assert not ink[:, :55].any()


@pytest.mark.parametrize(
    ("half", "distance", "cuts", "drawn"), [(1, 1, 150, True), (50, 1, 1, True), (1, -1, 1, False)]
)
def test_any_mesh_leaves_the_plate_readable(half, distance, cuts, drawn, tmp_path):
    share = with_mesh(tmp_path, *wall(half, distance, cuts)).ink().mean()
    assert share < 0.6 and (share > 0) == drawn


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "exr"])
def test_a_shot_shows_its_plates_and_breaks_its_line_at_a_gap(suffix, tmp_path):
    for number in (numbers := [1001, 1002, 1005, 1006]):
        path = str(tmp_path / f"plate.{number}.{suffix}")
        if suffix == "exr":
            OpenEXR.File({}, {"RGB": np.full((240, 320, 3), 0.2159, np.float16)}).write(path)
        else:
            cv2.imwrite(path, np.full((240, 320, 3), np.uint8(GREY) if suffix == "jpg" else np.uint16(GREY * 257)))
    page = Page(tmp_path, scene_of(0, shot=shot_of(numbers, suffix)))
    assert [picture.mean() for picture in page.pictures()] == pytest.approx([0.8 * GREY] * 4, abs=1.5)
    assert len(page.having("class", "line")) == 2
    assert "4 of 6" in page.text and "22.5 mm" in page.text


def test_bars_are_as_high_as_errors_and_the_worst_photo_is_shown(tmp_path):
    errors = [0.5, 0.25, None, 0.1, 0.1, 2.0, 0.1, 0.1, 0.1, 0.1, 0.1]
    cameras = tuple(replace(one, error_px=error) for one, error in zip(scene_of(11).cameras, errors, strict=True))
    page = Page(tmp_path, scene_of(cameras=cameras))
    bars = [path for path in page.having("tag", "path") if path.get("class") in ("good", "doubt")]
    heights = np.array([200 - float(bar["d"].split("V")[1].split("h")[0]) for bar in bars])
    assert heights / heights.max() * 2 == pytest.approx([error for error in errors if error], abs=0.01)
    assert [bar["class"] for bar in bars].index("doubt") == 4
    assert "</b> 5.jpg" in page.source


def test_the_top_view_has_x_to_the_right_and_y_up(tmp_path):
    places = [(0, 0), (2, 0), (0, 1)]
    cameras = tuple(replace(scene_of().cameras[0], world_to_camera=pose(*place)) for place in places)
    circles = Page(tmp_path, scene_of(cameras=cameras)).having("tag", "circle")
    drawn = np.array([(float(circle["cx"]), -float(circle["cy"])) for circle in circles])
    assert (drawn - drawn[0]) / (drawn[2, 1] - drawn[0, 1]) == pytest.approx(np.array(places), abs=0.01)


def test_one_camera_without_points_errors_or_a_plate_has_a_report(tmp_path):
    page = Page(tmp_path, scene_of(cameras=(replace(scene_of().cameras[0], error_px=None, plate="gone.jpg"),)))
    assert "photo placed" in page.text and not page.pictures()
    assert "nan" not in page.source and "Error per" not in page.text


def test_a_large_job_has_a_small_report(tmp_path):
    points = np.random.default_rng(0).normal(size=(200_000, 3)) * 200
    page = Page(tmp_path, scene_of(500, shot=shot_of(range(5000))), points)
    assert len(page.source) < 600_000


def test_the_report_imports_neither_torch_nor_numba():
    code = "import sys, setpiece.export.report; sys.exit(bool({'torch', 'numba', 'trimesh'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
