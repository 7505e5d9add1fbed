"""Each kind of live source, on loopback, and the faults that one can have."""

import json
import struct
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np
import pytest
import rtsp
from drawn import ffmpeg, panning, save, write_video
from test_damaged_video import ENCODERS, without
from test_live import until

from usvs_ext import Camera, InputError, Segmenter, stream
from usvs_ext.media import connecting
from usvs_ext.media.frozen import FreezeWatch
from usvs_ext.media.pictures import encode_jpeg

FRAMES = panning(60)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    folder = tmp_path_factory.mktemp("video")
    whole = write_video(folder / "whole.mp4", FRAMES, rate=20)
    return ffmpeg("-i", whole, ENCODERS["H.264"], folder / "a.mp4")


@contextmanager
def playing(video, how, to):
    command = ["ffmpeg", "-nostdin", "-v", "quiet", "-re", "-i", video, *how.split(), to]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as player:
        try:
            yield player
        finally:
            player.kill()


@contextmanager
def mjpeg_camera(frames):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] != "Basic Y3JldzpzM2NyZXQ=":  # crew:s3cret
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="bow"')
                return self.end_headers()
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(ConnectionError):
                for jpeg in (encode_jpeg(frame, 90) for frame in frames):
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}"
                    self.wfile.write(head.encode() + b"\r\n\r\n" + jpeg + b"\r\n")
                    time.sleep(0.1)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://crew:s3cret@127.0.0.1:{server.server_port}/bow"
        server.shutdown()


@pytest.mark.parametrize("how", ["-c copy -f h264", "-c copy -f mpegts", "-f mjpeg"])
def test_a_stream_on_stdin_is_followed_to_its_end(video, how):
    command = [sys.executable, "-m", "usvs_ext", "predict", "-", "--out", "-"]
    with playing(video, how, "-") as player:
        done = subprocess.run(command, stdin=player.stdout, capture_output=True, timeout=60)
    last = json.loads(done.stdout.splitlines()[-1])
    assert (done.returncode, last["status"], last["width"]) == (0, "ok", 128)


def test_text_on_stdin_is_refused():
    command = [sys.executable, "-m", "usvs_ext", "predict", "-", "--out", "-"]
    done = subprocess.run(command, input=b"ffconcat version 1.0\nfile a.mp4\n", capture_output=True)
    assert (done.returncode, done.stdout, b"Traceback" in done.stderr) == (2, b"", False)


@pytest.mark.parametrize("how", ["-c copy -f mpegts", "-f mjpeg"])
def test_udp(video, segment, how):
    url = f"udp://127.0.0.1:{rtsp.free_port()}"
    with closing(stream(url, segment, seconds=15)) as updates:
        assert next(updates).status == "connecting"
        with playing(video, how, url):
            until(updates, "ok")
        until(updates, "stalled")


def test_mjpeg_over_http_is_fresh_whatever_its_rate_and_keeps_its_password(segment):
    with mjpeg_camera(FRAMES[:30]) as url:
        with closing(stream(url, segment, seconds=60)) as updates:
            seen = until(updates, "ok") + until(updates, "disconnected") + until(updates, "ok")
        with pytest.raises(InputError, match="401") as refusal:
            list(stream(url.replace("s3cret", "s3crxt"), segment, seconds=20))
    assert 29 in [update.frame for update in seen]
    assert "s3cr" not in json.dumps([update.to_dict() for update in seen]) + str(refusal.value)


def test_frames_of_another_shape_are_unusable_and_the_run_goes_on():
    hull = np.zeros((96, 128), bool)
    hull[80:] = True
    frames = FRAMES[:15] + [frame[:64] for frame in FRAMES[:10]] + FRAMES[:15]
    segment = Segmenter(hull=hull, camera=Camera(2, fov=90))
    with mjpeg_camera(frames) as url, closing(stream(url, segment, seconds=60)) as updates:
        until(updates, "ok")
        assert "not the shape" in until(updates, "unusable")[-1].problem
        until(updates, "ok")


@contextmanager
def watching(video, folder, segment):
    with closing(rtsp.Camera(video, folder)) as camera:
        camera.start()
        with closing(stream(camera.url, segment, seconds=60)) as updates:
            yield updates


def test_a_lost_keyframe_over_rtsp(video, tmp_path, segment):
    without(video, tmp_path / "lost.mkv", lambda packets: packets[20])
    with watching(tmp_path / "lost.mkv", tmp_path, segment) as updates:
        assert "lost" in until(updates, "unusable")[-1].problem
        until(updates, "ok")


def verdicts_on_a_still(folder, noise, settings):
    save(folder / "still.png", panning(1, (384, 512))[0])
    filters = f"-vf format=yuv420p,noise=alls={noise}:allf=t -c:v libx264 -g 40 {settings}"
    path = ffmpeg("-loop 1 -r 20 -t 4 -i", folder / "still.png", filters, folder / "a.mp4")
    watch = FreezeWatch()
    with av.open(path) as video:
        return [watch.is_frozen(picture, picture.time) for picture in video.decode()]


def test_a_frozen_camera_is_stalled(tmp_path, segment):
    save(tmp_path / "still.png", FRAMES[0])
    still = "-loop 1 -r 20 -t 4 -i", tmp_path / "still.png", "-pix_fmt yuv420p"
    frozen = ffmpeg(*still, ENCODERS["H.264"], tmp_path / "frozen.mp4")
    with watching(frozen, tmp_path, segment) as updates:
        first = until(updates, "ok")[-1]
        while "not changed" not in str((stalled := until(updates, "stalled")[-1]).problem):
            pass
        assert [next(updates).status for _ in range(3)] == ["stalled"] * 3
    assert stalled.time - first.time < 2.5


@pytest.mark.parametrize(("noise", "is_frozen"), [(0, True), (6, False)])
def test_a_moored_boat_on_calm_water_is_not_frozen(tmp_path, noise, is_frozen):
    verdicts = verdicts_on_a_still(tmp_path, noise, "-preset veryfast -crf 28")
    assert set(verdicts[40:]) == {is_frozen}


def test_a_still_picture_is_frozen_though_a_quick_encoder_never_settles(tmp_path):
    assert all(verdicts_on_a_still(tmp_path, 0, "-preset ultrafast -tune zerolatency")[40:])


def test_a_frozen_camera_thaws_with_its_first_real_change():
    watch, rows = FreezeWatch(), FRAMES[0][..., 1] // 2
    pictures = [rows] * 3 + [rows + 1, rows + 9, rows + 10]
    verdicts = [watch.repeats(picture, 0.6 * i) for i, picture in enumerate(pictures)]
    assert verdicts == [False, False, True, True, False, False]


@pytest.mark.parametrize("name", ["IP:127.0.0.1", "DNS:camera.invalid"])
def test_a_cameras_own_certificate_is_named_and_can_be_trusted(video, tmp_path, segment, name):
    own, other = tmp_path / "own.pem", tmp_path / "other.pem"
    for pem in (own, other):
        request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=camera.invalid -addext"
        files = ["-keyout", pem.with_suffix(".key"), "-out", pem]
        subprocess.run([*request.split(), f"subjectAltName={name}", *files], capture_output=True)
    with closing(rtsp.Camera(video, tmp_path, own)) as camera:
        camera.start()
        for wrong in (None, other):
            with pytest.raises(InputError, match="certificate is not trusted"):
                list(stream(camera.url, segment, seconds=20, certificate=wrong))
        with closing(stream(camera.url, segment, seconds=15, certificate=own)) as updates:
            until(updates, "ok")


def test_a_usb_camera_is_opened_in_the_format_that_it_is_set_to(monkeypatch):
    """The driver's answer is a ``v4l2_format``, whose union starts at byte 8."""
    answer = struct.pack("I4xII4s", 1, 1920, 1080, b"MJPG").ljust(208, b"\0")
    monkeypatch.setattr(connecting.fcntl, "ioctl", lambda *arguments: answer)
    monkeypatch.setattr(connecting, "address_of", lambda source: "/dev/null")
    monkeypatch.setattr(connecting.av, "open", lambda address, **options: options)
    asked = connecting.Connection(0).open()["container_options"]
    assert (asked["input_format"], asked["video_size"]) == ("mjpeg", "1920x1080")
