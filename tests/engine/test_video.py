"""Video as cameras and editors write it gives the frames that a player shows."""

import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import picture_files as files
import pytest
from picture_files import difference

from setpiece.ingest.footage.reading import open_footage, read_footage
from setpiece.ingest.sequences import is_footage

PICTURE = np.asarray(files.blotches(size=(128, 96)))
FIELD_FLAGS = {None: {}, "top": {"x264-params": "tff=1"}, "bottom": {"x264-params": "bff=1"}}


def stills(path, notices=None):
    return list(read_footage(open_footage(path), (notices if notices is not None else []).append))


def write(path, pictures, codec="libx264", pixels="yuv420p", rate=30, times=None, options=None, matrix=None, **tags):
    """Pictures are RGB, or else planes in the layout `pixels`. Tags are the encoder's."""
    options = ({"crf": "8", "preset": "veryfast"} if codec.startswith("libx26") else {}) | (options or {})
    frames = [av.VideoFrame.from_ndarray(p, "rgb24" if p.dtype == np.uint8 else pixels) for p in pictures]
    with av.open(path, "w", "mpegts" if path.suffix.lower().endswith(("ts", "m2t")) else None) as file:
        stream = file.add_stream(codec, rate, options)
        stream.set_display_matrix(matrix)
        for name, value in {"width": frames[0].width, "height": frames[0].height, "pix_fmt": pixels, **tags}.items():
            setattr(stream.codec_context, name, value)
        for time, frame in zip(times or range(len(frames)), frames, strict=True):
            frame.pts, frame.time_base = time, 1 / Fraction(rate)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "kind"),
    [("a.mp4", "libx264", "yuv420p", np.uint8), ("a.MOV", "libx265", "yuv420p10le", np.uint16),
     ("tést [v2].mov", "prores_ks", "yuv422p10le", np.uint16), ("a.m2ts", "libx264", "yuv420p", np.uint8),
     ("a.ts", "libx265", "yuv420p", np.uint8), ("a.M2T", "mpeg2video", "yuv420p", np.uint8),
     ("a.mpg", "mpeg2video", "yuv420p", np.uint8), ("a.3gp", "libx264", "yuv420p", np.uint8)],
)  # fmt: skip
def test_codecs_give_the_picture_at_their_depth(tmp_path, name, codec, pixels, kind):
    frames = stills(path := write(tmp_path / name, [PICTURE] * 3, codec, pixels))
    assert is_footage(path) and open_footage(path).fps == 30
    assert [(still.number, still.name) for still in frames] == [(1, "000000.jpg"), (2, "000001.jpg"), (3, "000002.jpg")]
    assert frames[2].values().dtype == kind
    assert difference(frames[2].values() / np.iinfo(kind).max * 255, PICTURE) < 2.5
    assert difference(frames[2].viewable(), PICTURE) < 2.5


def test_a_title_need_not_be_utf8(tmp_path):
    path = write(tmp_path / "a.mov", [PICTURE] * 2)
    path.write_bytes(path.read_bytes().replace(b"VideoHandler", "VidéoHandler".encode("latin-1")))
    assert len(stills(path)) == 2


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize("signs", [(1, 1), (1, -1), (-1, 1), (-1, -1)])
def test_every_display_matrix_is_obeyed(tmp_path, signs, swap):
    (a, b), (c, d) = matrix = np.roll(np.diag(signs), swap, axis=1) * 2**16
    path = write(tmp_path / "a.mp4", [PICTURE] * 2, matrix=[a, b, 0, c, d, 0, 0, 0, 2**30])
    places = np.indices((128, 96)).T @ matrix // 2**16  # ISO 14496-12 multiplies the row (x, y) by it
    places -= places.min((0, 1))
    shown = np.zeros((*places.max((0, 1))[::-1] + 1, 3))
    shown[places[..., 1], places[..., 0]] = PICTURE
    assert stills(path)[1].grey().shape == shown.shape[:2]
    assert difference(stills(path)[1].viewable(), shown) < 2.5


def test_a_varying_rate_keeps_each_frame_once_and_wide_pixels_are_made_square(tmp_path):
    narrow = [cv2.resize(PICTURE, (96, 96))] * 6
    path = write(tmp_path / "a.mp4", narrow, times=(0, 1, 2, 5, 6, 8), sample_aspect_ratio=Fraction(4, 3))
    frames = stills(path, notices := [])
    assert [still.number for still in frames] == [1, 2, 3, 4, 5, 6]
    assert frames[0].grey().shape == (96, 128)
    assert "frame rate varies" in notices[0]


@pytest.mark.parametrize("rate", [25, Fraction(30000, 1001), 60])
def test_a_trimmed_clip_has_the_rate_and_the_frames_that_its_edit_list_shows(tmp_path, rate):
    greys = [np.full_like(PICTURE, 10 * index) for index in range(20)]
    path = write(tmp_path / "a.mp4", greys, rate=rate, times=[-30, -20, -10, *range(17)], options={"bf": "0"})
    data = bytearray(path.read_bytes())
    duration = data.index(b"elst") + 12
    struct.pack_into(">I", data, duration, struct.unpack_from(">I", data, duration)[0] * 14 // 17 - 1)
    path.write_bytes(data)
    assert open_footage(path).fps == pytest.approx(float(rate))
    frames = stills(path, notices := [])
    assert [round(still.viewable().mean() / 10) for still in frames] == list(range(3, 17))
    assert not notices


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg2video"])
def test_a_transport_stream_may_start_between_key_frames(tmp_path, codec):
    path = write(
        tmp_path / "a.ts", [moving(0, time) for time in range(24)], codec, options={"g": "8", "bf": "0", "qmax": "4"}
    )
    with av.open(path) as file:
        third = [packet.pos for packet in file.demux()][2]
    path.write_bytes(path.read_bytes()[third:])
    frames = stills(path)
    assert len(frames) == 16 and difference(frames[0].viewable(), moving(0, 8)) < 6


def moving(seed, time, speed=(5, 1)):
    """A pan over fine texture, at a time in frames."""
    texture = cv2.resize(np.random.default_rng(seed).integers(30, 225, (32, 43), np.uint8), None, fx=3, fy=3)
    shift = np.column_stack([np.eye(2), np.multiply(speed, time)])
    return np.dstack([cv2.warpAffine(texture, shift, (128, 96), borderMode=cv2.BORDER_WRAP)] * 3)


def woven(seed, time, first, speed=(5, 1)):
    picture, late = moving(seed, time, speed), slice(first == "top", None, 2)
    picture[late] = moving(seed, time + 0.5, speed)[late]
    return picture


@pytest.mark.parametrize("flag", FIELD_FLAGS)
@pytest.mark.parametrize("first", ["top", "bottom"])
def test_fields_give_the_picture_at_the_earlier_one_whatever_the_flag_says(tmp_path, first, flag):
    path = write(tmp_path / "a.mts", [woven(0, time, first) for time in range(8)], rate=25, options=FIELD_FLAGS[flag])
    frames = stills(path)
    assert (open_footage(path).fps, len(frames)) == (25, 8)
    for time, still in enumerate(frames):
        assert difference(still.viewable(), moving(0, time)) < difference(woven(0, time, first), moving(0, time)) / 3


def test_fields_are_found_after_a_still_start(tmp_path):
    pictures = [moving(0, 0)] * 20 + [woven(0, time, "top") for time in range(4)]
    assert difference(stills(write(tmp_path / "a.mp4", pictures))[22].viewable(), moving(0, 2)) < 6


@pytest.mark.parametrize("flag", [None, "top"])
@pytest.mark.parametrize("seed", range(8))
def test_whole_pictures_are_left_alone_whatever_the_flag_says(tmp_path, seed, flag):
    speed = np.random.default_rng(seed).normal(0, 2, 2) if seed else (0, 1)
    path = write(tmp_path / "a.mp4", [moving(seed, time, speed) for time in range(6)], options=FIELD_FLAGS[flag])
    with av.open(path) as file:
        for frame, still in zip(file.decode(video=0), stills(path), strict=True):
            assert frame.interlaced_frame == bool(flag)
            np.testing.assert_array_equal(still.grey(), frame.to_ndarray(format="gray"))


def write_coded(path, signal, primaries, transfer, options=None):
    """Ten bits of limited range, by BT.2020's matrix."""
    luma = signal @ [0.2627, 0.6780, 0.0593]
    blue, red = (signal[..., 2] - luma) / 1.8814, (signal[..., 0] - luma) / 1.4746
    planes = np.rint([64 + 876 * luma, 512 + 896 * blue, 512 + 896 * red]).astype(np.uint16)
    tags = {"colorspace": 9, "color_range": 1, "color_primaries": primaries, "color_trc": transfer}
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", 30, {"qp": "0"} | (options or {}), width=96, height=64)
        for name, value in {"pix_fmt": "yuv444p10le", **tags}.items():
            setattr(stream.codec_context, name, value)
        frame = av.VideoFrame(96, 64, "yuv444p10le")
        for plane, values in zip(frame.planes, planes, strict=True):
            np.frombuffer(plane, np.uint16).reshape(64, -1)[:, :96] = values
        for frame.pts in range(2):
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


@pytest.mark.parametrize("flag", [None, "top"])
@pytest.mark.parametrize("transfer", [16, 18], ids=["pq", "hlg"])
def test_hdr_is_tone_mapped_to_srgb(tmp_path, transfer, flag):
    signal = files.hdr_signal(files.lit_scene(), transfer)
    still = stills(path := write_coded(tmp_path / "a.mov", signal, 9, transfer, FIELD_FLAGS[flag]))[0]
    assert (open_footage(path).colour_space, still.values().dtype) == ("sRGB", np.uint16)
    files.assert_tone_mapped(still.viewable())
    files.assert_tone_mapped(still.values() / 257)


@pytest.mark.parametrize(("primaries", "gamut"), [(1, None), (9, files.REC2020), (12, files.P3)])
def test_a_wide_gamut_is_converted_to_srgb(tmp_path, primaries, gamut):
    signal = files.hdr_signal(files.linear(files.blotches(), gamut), 13)
    still = stills(write_coded(tmp_path / "a.mov", signal, primaries, 1))[0]
    assert difference(still.values() / 257, files.blotches()) < 0.5
