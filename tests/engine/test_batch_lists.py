import re

import pytest

from setpiece import InputError, Job, Options, find_jobs
from setpiece.cli.main import main


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def listed(folder, text, **options):
    (folder / "list.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return find_jobs(folder / "list.toml", **options)


def test_a_folder_holds_folders_videos_and_sequences(tmp_path):
    touch(tmp_path, "sh10/IMG_0001.JPG", "sh10/IMG_0002.JPG", "sh10/IMG_0002.MOV", "sh2/photo_1.png", "sh2/photo_2.png")
    touch(tmp_path, "sh3/plate.1001.exr", "sh3/plate.1002.exr", "sh3/set.jpg", "sh4/take.mov", "sh4/notes.txt")
    touch(tmp_path, "walk.MP4", "sh2.mov", "pan_9.png", "pan_10.png", "DSC00001.jpg", "DSC00002.jpg", "notes.txt")
    touch(tmp_path, "._walk.MP4", ".git/a.jpg", "__MACOSX/a.jpg", "old/summary.json", "result/scene.json")
    told = []
    jobs = find_jobs(tmp_path, told.append, quality="draft")
    assert [(job.name, *(path.relative_to(tmp_path).as_posix() for path in job.inputs)) for job in jobs] == [
        ("pan", "pan_#.png"),
        ("sh2", "sh2"),
        ("sh2.mov", "sh2.mov"),
        ("sh3", "sh3/plate.####.exr", "sh3/set.jpg"),
        ("sh4", "sh4/take.mov"),
        ("sh10", "sh10"),
        ("walk", "walk.MP4"),
    ]
    assert {job.options for job in jobs} == {Options(quality="draft")}
    assert [notice.text for notice in told] == [
        "Passed over DSC00001.jpg and 1 more: photos need a folder for each shot."
    ]


def test_the_photos_of_one_scene_are_not_a_batch(tmp_path):
    touch(tmp_path, "IMG_0001.jpg", "IMG_0002.jpg")
    with pytest.raises(InputError, match="setpiece reconstruct"):
        find_jobs(tmp_path)


def test_a_folder_for_the_results_is_not_a_shot(tmp_path, capsys):
    touch(tmp_path, "a\x1b/1.jpg", "out/monday/summary.json")
    assert main(["batch", str(tmp_path), "-o", str(tmp_path / "out/tuesday"), "--list"]) == 0
    assert capsys.readouterr().out == f"a\\x1b: {tmp_path}/a\\x1b\n"


@pytest.mark.parametrize("save", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_the_manuals_list(save, checkout, tmp_path):
    text = re.search(r"```toml\n(.*?)```", (checkout / "docs/batch.md").read_text(), re.DOTALL)[1]
    plate = tmp_path / "sh010/plate.####.exr", tmp_path / "sh010/set photos"
    locked = {"focal": 35, "sensor": 24.9, "masks": tmp_path / "sh010/masks"}
    assert listed(tmp_path, save(text), triangles=500, only=("splats",)) == [
        Job("courtyard", (tmp_path / "courtyard",), Options("draft", ("splats",), triangles=500)),
        Job("sh010", plate, Options("draft", ("cameras",), triangles=500, **locked)),
    ]


def test_backslashes_in_single_quotes_mean_folders(tmp_path):
    (job,) = listed(tmp_path, "[[shot]]\ninputs = 'shots\\new\\'\nonly = 'mesh, splats'")
    assert job == Job("new", (tmp_path / "shots/new",), Options(only=("mesh", "splats")))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "[[shot]]"),
        ("[shot]\ninputs = 'a'", "double brackets"),
        ("[[shots]]\ninputs = 'a'", "Did you mean 'shot'?"),
        ("quality = 'draft'\n[[shot]]\ninputs = 'a'", "The keys here are defaults, shot"),
        ("[[shot]]\ninput = 'a'", "shot 1: 'input' is not a known key. Did you mean 'inputs'?"),
        ("[[shot]]\nname = 'a'", "shot 1 (a): inputs is missing"),
        ("[[shot]]\ninputs = ['a', '']", "empty path"),
        ("[[shot]]\ninputs = [1]", "inputs takes a path in quotes, not 1"),
        ("[[shot]]\ninputs = 'a'\nname = 10", "name takes text in quotes"),
        ("[[shot]]\ninputs = 'a'\nname = '../a'", "cannot be a shot's name"),
        ("[[shot]]\ninputs = 'a'\nname = 'Summary.json'", "the summary's"),
        ("[[shot]]\ninputs = 'a'\ntriangles = '5000'", "triangles takes a whole number"),
        ("[[shot]]\ninputs = 'a'\nfocal = true", "focal takes a number"),
        ("[[shot]]\ninputs = 'a'\nbox = [0, 0, nan, 1, 1, 1, 0, 0, 0]", "box takes a number"),
        ("[defaults]\nquality = 'best'\n[[shot]]\ninputs = 'a'", "[defaults]: quality takes draft"),
        ("[[shot]]\ninputs = 'x/A'\n[[shot]]\ninputs = 'y/a.mov'", "Two shots have one name: 'A' and 'a'"),
        ('[[shot]]\ninputs = "C:\\shots\\a"', "forward slashes"),
        ('[[shot]]\ninputs = "shots\\new"', "forward slashes"),
        ("[[shot]]\ninputs = 'C:\\shots'", "is a Windows path"),
        ("[[shot]]\ninputs = '\\\\server\\share\\a'", "is a Windows path"),
        ("[[shot]]\ninputs = \u201ca\u201d", "straight quotes"),
        ("[[shot]]\ninputs = 'a'".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_faulty_list_is_refused_with_the_place_and_the_cause(text, cause, tmp_path):
    with pytest.raises(InputError, match=r"list\.toml: .*" + re.escape(cause)):
        listed(tmp_path, text)
