"""``predict`` and the command line, on folders as people really have them."""

import json
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from usvs_ext import InputError, Segmenter, predict
from usvs_ext.data.scenes import draw_scene
from usvs_ext.media.video import VideoWriter, read_video

PICTURE = draw_scene(0, (96, 128)).picture


@pytest.fixture(scope="module")
def small():
    return Segmenter(device="cpu", size=(96, 128))


def save(folder, *names):
    for i, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(PICTURE[:, i:]).save(folder / name)


def read_mask(path):
    return np.array(Image.open(path))


def records(out):
    return [json.loads(line) for line in (out / "results.jsonl").read_text().splitlines()]


def test_awkward_names_each_get_their_own_output(tmp_path, small):
    names = [
        "1003.0.png",
        "1003.1.png",
        "a.jpg",
        "A.png",
        "b/x.png",
        "b.png",
        "c/x.png",
        "Frame(81).png",
    ]
    names += ["frame2.png", "frame10.png", "IMG_1.JPG", "lac léman 湖.png"]
    save(tmp_path / "in", *names)
    for litter in (".DS_Store", "._a.jpg", "Thumbs.db"):
        (tmp_path / "in" / litter).write_bytes(b"litter")
    summary = predict(tmp_path / "in", tmp_path / "out", small)
    assert (summary.frames, summary.problems) == (len(names), [])
    found = {record["source"]: record for record in records(tmp_path / "out")}
    order = [name for name in found if "/frame" in name]
    assert order == [str(tmp_path / "in" / name) for name in ("frame2.png", "frame10.png")]
    for i, name in enumerate(names):  # each picture has a width of its own
        mask = read_mask(tmp_path / "out" / found[str(tmp_path / "in" / name)]["mask"])
        assert mask.shape == (96, 128 - i)
    assert len(list((tmp_path / "out" / "overlays").rglob("*.jpg"))) == len(names)


def test_bad_files_are_named_and_the_rest_go_on(tmp_path, usvs):
    save(tmp_path / "in", "a.jpg", "b.jpg", "z.jpg")
    (tmp_path / "in" / "b.jpg").write_bytes((tmp_path / "in" / "a.jpg").read_bytes()[:1200])
    for name in ("c.png", "d.mp4", "e.heic"):
        (tmp_path / "in" / name).touch()
    status, _, errors = usvs(
        "predict", tmp_path / "in", "--out", tmp_path / "out", "--size", "96x128"
    )
    assert status == 2
    assert all(name in errors for name in ("b.jpg", "c.png", "d.mp4", "e.heic"))
    assert [r["status"] for r in records(tmp_path / "out")] == ["ok", *["error"] * 4, "ok"]


def test_the_terminal_says_why_a_frame_is_unusable(tmp_path, usvs):
    Image.new("RGB", (64, 48)).save(tmp_path / "a.png")
    status, text, errors = usvs("predict", tmp_path / "a.png", "--out", tmp_path / "out")
    assert (status, "1 unusable" in text, "a.png: the frame is black" in errors) == (0, True, True)


def test_a_tilde_is_the_home_folder_unless_it_only_starts_a_name(tmp_path, small, monkeypatch):
    save(tmp_path, "home/a.png", "~b.png")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    assert predict(["~/a.png", "~b.png"], "~/out", small).problems == []
    assert [r["mask"] for r in records(tmp_path / "home/out")] == ["masks/a.png", "masks/~b.png"]


def test_a_folder_that_is_named_with_a_tilde_is_read_where_it_is(tmp_path, small, monkeypatch):
    save(tmp_path, "photos/~/a.png")
    monkeypatch.chdir(tmp_path / "photos")
    assert predict(".", tmp_path / "out", small).frames == 1


def test_an_earlier_run_is_never_overwritten(tmp_path, small):
    save(tmp_path, "a.png")
    predict(tmp_path / "a.png", tmp_path / "out", small)
    for out in (tmp_path / "out", tmp_path, tmp_path / "a.png"):
        with pytest.raises(InputError, match="already exists"):
            predict(tmp_path / "a.png", out, small)


def test_a_video_gives_masks_records_and_an_overlay_with_its_times(tmp_path, small):
    times = [0, 0.1, 0.45]
    with closing(VideoWriter(tmp_path / "trip.mp4")) as writer:
        for time, frame in zip(times, (PICTURE, 0 * PICTURE, PICTURE), strict=True):
            writer.write(frame, time)
    steps = []
    summary = predict(
        tmp_path / "trip.mp4", tmp_path / "out", small, on_step=lambda done, _: steps.append(done)
    )
    found = records(tmp_path / "out")
    assert (summary.frames, summary.unusable, steps[-1]) == (3, 1, 1)
    assert [(r["frame"], r["status"]) for r in found] == [(0, "ok"), (1, "unusable"), (2, "ok")]
    assert [r["time"] for r in found] == pytest.approx(times, abs=1e-3)
    assert read_mask(tmp_path / "out" / "masks" / "trip" / "000002.png").shape == (96, 128)
    overlay = read_video(tmp_path / "out" / "overlays" / "trip.mp4")
    assert [frame.time for frame in overlay] == pytest.approx(times, abs=1e-3)


def test_demo(tmp_path, usvs):
    assert usvs("demo", "--out", tmp_path)[0] == 0
    assert np.unique(read_mask(tmp_path / "masks" / "scene.png")).tolist() == [0, 1, 2]
    assert len(records(tmp_path)[0]["obstacles"]) >= 4  # the shore and three buoys


def test_info_checks_the_ops(usvs):
    status, text, _ = usvs("info", "--check")
    assert status == 0
    assert "MaSTr1325" in text and "ok     slic" in text and "WRONG" not in text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere.jpg"], "nowhere.jpg: no such file"),
        (["a.png", "--size", "big"], "HEIGHTxWIDTH"),
        (["a.png", "--refine", "on"], "off, safe, majority"),
        (["a.png", "--model", "a.png"], "not a whole .safetensors"),
    ],
)
def test_bad_arguments_end_in_a_message_and_write_nothing(
    tmp_path, monkeypatch, usvs, arguments, words
):
    monkeypatch.chdir(tmp_path)
    save(tmp_path, "a.png")
    status, _, errors = usvs("predict", *arguments, "--out", "out")
    assert (status, words in errors, (tmp_path / "out").exists()) == (2, True, False)


def test_light_imports_leave_torch_alone():
    code = "import sys, usvs_ext.cli, usvs_ext.superpixels; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
