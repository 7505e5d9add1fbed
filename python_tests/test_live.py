"""Live input, against a real RTSP server that stalls, dies and comes back."""

import json
import signal
import subprocess
import sys
import time
from contextlib import closing

import pytest
import rtsp
from drawn import scene, write_video
from PIL import Image

from usvs_ext import Camera, InputError, Segmenter, stream
from usvs_ext.core.frame import STALE_SECONDS
from usvs_ext.media.addresses import address_of, is_live, redact
from usvs_ext.media.live import CaptureClock
from usvs_ext.media.video import read_video

PICTURE = scene(0, (192, 256)).picture


@pytest.fixture
def camera(tmp_path):
    video = write_video(tmp_path / "loop.mp4", [PICTURE] * 8 + [0 * PICTURE] * 2, rate=20)
    with closing(rtsp.Camera(video, tmp_path)) as camera:
        camera.start()
        yield camera


def until(updates, status):
    """The updates up to the first with this status."""
    seen = []
    for update in updates:
        seen.append(update)
        if update.status == status:
            return seen
    pytest.fail(f"never {status}: {[(u.status, u.problem) for u in seen[-5:]]}")


def test_a_stream_that_stalls_dies_and_returns(camera, segment):
    with closing(stream(camera.url, segment, seconds=90)) as updates:
        seen = until(updates, "ok") + until(updates, "unusable")
        camera.server.send_signal(signal.SIGSTOP)
        seen += until(updates, "stalled")
        camera.server.send_signal(signal.SIGCONT)
        seen += until(updates, "ok")
        camera.close()
        seen += until(updates, "disconnected") + until(updates, "disconnected")
        restarted = time.time()
        camera.start()
        seen += until(updates, "ok")
    assert seen[-1].time > restarted
    assert (seen[-1].result.mask == scene(0, (192, 256)).mask).mean() > 0.9
    frames = [update.frame for update in seen if update.result]
    assert frames == sorted(set(frames))
    for update in seen:
        assert (update.result is not None) == (update.status in ("ok", "unusable"))
        assert ("obstacles" in update.to_dict()) == (update.result is not None)
        assert "s3cr" not in json.dumps(update.to_dict(), allow_nan=False) + repr(update)


def test_a_slow_reader_gets_the_newest_frame_at_its_own_attitude(camera):
    segment, asked = Segmenter(camera=Camera(2, fov=90)), []
    updates = stream(camera.url, segment, seconds=60, attitude=lambda t: asked.append(t) or (3, -4))
    with closing(updates):
        first = until(updates, "ok")[-1]
        time.sleep(2 * STALE_SECONDS)
        woke, later = time.time(), next(updates)
    assert later.frame - first.frame > 20
    assert later.time > woke - STALE_SECONDS
    assert asked[-1] == pytest.approx(later.time, abs=1e-3)
    assert (later.result.camera.pitch, later.result.camera.roll) == (3, -4)


@pytest.mark.parametrize("tilt", [None, (float("nan"), 0)])
def test_a_frame_with_no_attitude_is_unknown_and_the_stream_goes_on(camera, tilt):
    tilts = iter([tilt])
    segment = Segmenter(camera=Camera(2, fov=90))
    with closing(
        stream(camera.url, segment, seconds=60, attitude=lambda _: next(tilts, (0, 0)))
    ) as updates:
        first = until(updates, "unusable")[-1]
        until(updates, "ok")
    assert ("attitude" in first.problem, set(first.to_dict()["scan"]["ranges"])) == (True, {None})


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_signal_leaves_whole_files(camera, tmp_path, ending):
    out = tmp_path / "out"
    command = [sys.executable, "-m", "usvs_ext", "predict", camera.url, "--out", out]
    with subprocess.Popen(
        [*command, "--masks", "--overlays"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        end = time.monotonic() + 60
        while len(list(out.rglob("*.png"))) < 5 and time.monotonic() < end:
            time.sleep(0.05)
        process.send_signal(ending)
        errors = process.communicate()[1].decode()
    text = (out / "results.jsonl").read_text()
    masks = [record["mask"] for record in map(json.loads, text.splitlines()) if "mask" in record]
    assert (process.returncode, "s3cr" in errors + text, len(masks) >= 5) == (0, False, True)
    assert all(Image.open(out / mask).load() for mask in masks)
    assert len(list(read_video(out / "overlays" / "live.mp4"))) == len(masks)


def test_a_live_run_writes_no_pictures_unasked(camera, tmp_path, usvs):
    assert usvs("predict", camera.url, "--out", tmp_path / "out", "--seconds", 4)[0] == 0
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["results.jsonl"]


def test_a_wrong_password_is_an_error_that_does_not_show_it(camera, tmp_path, usvs):
    wrong = camera.url.replace("#9", "#8")
    status, text, errors = usvs("predict", wrong, "--out", "-", "--seconds", 20)
    assert (status, "401" in errors, "s3cr" in text + errors) == (2, True, False)


@pytest.mark.parametrize("command", [["predict", "--out", "out"], ["evaluate"], ["demo"], []])
def test_a_mistyped_url_keeps_its_password_too(usvs, command):
    status, text, errors = usvs(*command, "rstp://crew:hunter2@127.0.0.1/bow")
    assert (status, "hunter2" in text + errors) == (2, False)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://a:p@ss/w d@cam/x", "rtsp://***@cam/x"),
        ("rtsp://cam/x?user=a&Password=b&c=1", "rtsp://cam/x?user=a&Password=***&c=1"),
        ("rtsp://cam/user=a_password=b_channel=1", "rtsp://cam/user=a_password=***"),
        ("rtsp://a:key=b@cam/x?password=c@d", "rtsp://***@cam/x?password=***"),
        ("a:b@cam:554/x: no such file", "***@cam:554/x: no such file"),
        ("rtsp://a:cut off", "rtsp://a:*** off"),
        ("udp://cam:5000: no answer", "udp://cam:5000: no answer"),
        ("photos/me@2x.png", "photos/me@2x.png"),
    ],
)
def test_redaction(url, shown):
    assert redact(url) == shown


def test_what_names_a_camera(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "2024").mkdir()
    assert [is_live(name) for name in (0, "1", "2024", "RTSP://cam", "a.mp4")] == [1, 1, 0, 1, 0]
    assert address_of("RTSP://a:p@s#%2F@cam/x@1") == "rtsp://a:p%40s%23%2F@cam/x@1"
    with pytest.raises(InputError, match="no camera at /dev/video977"):
        next(stream(977))


def test_frames_that_sat_in_a_queue_are_known_to_be_old():
    clock = CaptureClock()
    stamps_and_arrivals = [(0, 100.05), (1, 101), (2, 105), (3, 105), (5, 105)]
    taken = [clock.taken(*pair) for pair in stamps_and_arrivals]
    assert taken == pytest.approx([100.05, 101, 102, 103, 105], abs=0.01)
    assert clock.taken(0, 106) == 106  # the sender has restarted
