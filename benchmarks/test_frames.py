"""``usvs data frames`` against bare decoding, and against the loop that people write."""

import tempfile
from contextlib import closing

import av
import cv2
import numpy as np
import pytest
from skimage.metrics import structural_similarity

from usvs_ext.data.scenes import draw_scene
from usvs_ext.media.video import VideoWriter
from usvs_ext.preparing.frames import extract_frames

RATE, SECONDS, EVERY = 30, 10, 0.5


@pytest.fixture(params=[(384, 512), (1080, 1920)], ids=["512x384", "1920x1080"])
def video(request, tmp_path, on_cpu):
    """A camera that pans and rolls over a drawn scene, with sensor noise."""
    height, width = request.param
    picture, rng = draw_scene(0, request.param).picture, np.random.default_rng(0)
    noise = rng.integers(6, size=(7, height, width, 3), dtype=np.uint8)
    with closing(VideoWriter(tmp_path / "trip.mp4")) as writer:
        for i in range(RATE * SECONDS):
            view = cv2.getRotationMatrix2D((width / 2, height / 2), 2 * np.sin(i / 20), 1)
            view[0, 2] += i * width / 1500
            frame = cv2.warpAffine(picture, view, (width, height), borderMode=cv2.BORDER_REFLECT)
            writer.write(cv2.add(frame, noise[i % 7]), i / RATE)
    return tmp_path / "trip.mp4"


def test_frames_from_video(race, video):
    def ours():
        with tempfile.TemporaryDirectory() as out:
            extract_frames(video, out, every=EVERY)

    def decode():
        with av.open(video) as container:
            container.streams.video[0].thread_type = "AUTO"
            sum(1 for _ in container.decode(video=0))

    def loop():
        """It looks at the same frames as ours, and converts no others."""
        capture, kept, index = cv2.VideoCapture(str(video)), None, -1
        with tempfile.TemporaryDirectory() as out:
            while capture.grab():
                if (index := index + 1) % round(RATE * EVERY):
                    continue
                frame = capture.retrieve()[1]
                grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
                sharp = cv2.Laplacian(grey, cv2.CV_32F).var() > 1
                if sharp and (kept is None or structural_similarity(grey, kept) <= 0.8):
                    kept = grey
                    cv2.imwrite(f"{out}/{index}.jpg", frame)

    goals = {"floor: decoding": 0.5, "OpenCV + scikit-image": 5}
    race(ours, dict(zip(goals, (decode, loop), strict=True)), goals)
