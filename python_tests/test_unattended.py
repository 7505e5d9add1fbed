"""Options from a file, restarts, size limits, and proposing a hull mask."""

import json

import numpy as np
import pytest
from drawn import panning, save, scene, write_video
from PIL import Image
from test_live_sources import FRAMES, mjpeg_camera

from usvs_ext import InputError, predict
from usvs_ext.preparing.hull import _spread_frames, propose_hull
from usvs_ext.runtime.folder import RecordLog

BOAT = "sources: a.png\nout: '-'\ncamera-height: 2\nfov: 90\npitch: 20\nposition: [1, 0]\n"


def test_options_come_from_a_file_beside_their_files_and_the_command_line_wins(tmp_path, usvs):
    save(tmp_path / "a.png", scene(0).picture)
    save(tmp_path / "hull.png", np.arange(64)[:, None] >= np.full(96, 48))
    (tmp_path / "boat.yaml").write_text(BOAT + "hull: hull.png\nmasks: false\n")
    status, text, _ = usvs(
        "predict", "--config", tmp_path / "boat.yaml", "--roll", 1, "--pitch", 30
    )
    record = json.loads(text)
    assert (status, record["attitude"]["pitch"], record["attitude"]["roll"]) == (0, 30, 1)
    assert sum(record["shares"].values()) == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (BOAT.replace("fov", "fow"), "fow is not an option of predict; did you mean fov?"),
        (BOAT.replace("90", "wide"), "--fov"),
        (BOAT.replace("[1, 0]", "1"), "position needs a list of 2"),
        (BOAT + "hull:\n", "hull needs one value"),
        (BOAT + "camera_height: 3\n", "camera_height is given twice"),
        (BOAT + "format_version: 2\n", "later"),
        ("sources: 'rtsp://crew:hunter2", "not valid YAML at line 1"),
        ("- a", "lines such as"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, usvs, text, words):
    (tmp_path / "boat.yaml").write_text(text)
    status, _, errors = usvs("predict", "--config", tmp_path / "boat.yaml")
    assert (status, words in errors, "hunter2" in errors) == (2, True, False)


def test_a_restart_loses_nothing(tmp_path, segment):
    def run():
        with mjpeg_camera(FRAMES) as url:
            predict(url, tmp_path, segment, masks=True, overlays=True, seconds=1.5, append=True)

    run()
    with (tmp_path / "results.jsonl").open("a") as records:
        records.write('{"torn')
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    run()
    assert (tmp_path / "results.1.jsonl").read_bytes() == before.pop(tmp_path / "results.jsonl")
    assert all(path.read_bytes() == content for path, content in before.items())
    lines = (tmp_path / "results.jsonl").read_text().splitlines()
    assert json.loads(lines[-1])["mask"].startswith("masks/live-2/")


def test_only_a_runs_folder_is_added_to(tmp_path, segment):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match="already exists"):
        predict("udp://127.0.0.1:9", tmp_path, segment, append=True)


def test_records_stay_under_their_limit_and_the_newest_are_kept(tmp_path):
    unlimited = RecordLog(tmp_path)
    for i in range(570):
        unlimited.write(f"{i:4999}")
    log = RecordLog(tmp_path, keep_mb=1)
    for i in range(570, 600):
        log.write(f"{i:4999}")
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 1e6
    kept = sorted(
        int(line) for path in tmp_path.iterdir() for line in path.read_text().splitlines()
    )
    assert kept == list(range(kept[0], 600)) and len(kept) > 160


def with_boat(frames):
    y, x = np.indices(frames[0].shape[:2])
    boat = (y > 160 + 0.5 * np.abs(x - 128)) | (np.abs(y - 130) < 3)
    paint = np.where((x // 12 % 2)[..., None], np.uint8([235, 235, 225]), np.uint8([150, 90, 40]))
    return [np.where(boat[..., None], paint, frame) for frame in frames], boat


def test_a_hull_mask_is_proposed(tmp_path, segment):
    frames, boat = with_boat(panning(240, (192, 256))[::12])
    check = propose_hull(write_video(tmp_path / "a.mp4", frames), tmp_path / "hull.png", segment)
    hull = np.array(Image.open(tmp_path / "hull.png").resize((256, 192))) > 127
    assert hull[boat].mean() > 0.97 and hull[~boat].mean() < 0.1 and check.exists()
    with pytest.raises(InputError, match="already exists"):
        propose_hull(tmp_path / "a.mp4", tmp_path / "hull.png", segment)


def test_no_hull_is_proposed_where_there_is_none_or_nothing_moves(tmp_path, segment):
    frames = panning(240, (192, 256))[::12]
    for clip, words in (
        (frames, "no part of the boat"),
        (with_boat(frames[:1] * 12)[0], "under way"),
    ):
        with pytest.raises(InputError, match=words):
            propose_hull(
                write_video(tmp_path / f"{len(clip)}.mp4", clip), tmp_path / "h.png", segment
            )


def test_a_clip_of_unknown_length_is_thinned_for_the_hull(tmp_path, monkeypatch):
    video = write_video(
        tmp_path / "a.mp4", [np.full((32, 48, 3), 6 * i, np.uint8) for i in range(40)]
    )
    monkeypatch.setattr("usvs_ext.preparing.hull.MOST_FRAMES", 8)
    monkeypatch.setattr("usvs_ext.media.sources.Source.count_frames", lambda source: 1)
    kept = _spread_frames(video, lambda *_: None)
    assert [round(frame.mean() / 48) for frame in kept] == [0, 1, 2, 3, 4]
