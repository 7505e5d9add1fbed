"""Videos with something missing, and those that a player would turn or stretch."""

import json
import struct

import av
import numpy as np
import pytest
from drawn import ffmpeg, panning, write_video

from usvs_ext import InputError, predict
from usvs_ext.media.pictures import stretch
from usvs_ext.media.video import read_video

FRAMES = panning(60)
ENCODERS = {
    "H.264": "-c:v libx264 -bf 0 -x264-params keyint=20:scenecut=0",
    "H.264 whose count repeats": "-c:v libx264 -bf 0 -x264-params keyint=18:scenecut=0",
    "H.264 with B-frames": "-c:v libx264 -x264-params keyint=20:scenecut=0:b-adapt=0",
    "HEVC": "-c:v libx265 -x265-params log-level=none:keyint=20:bframes=0:open-gop=0:scenecut=0",
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "clean.mp4", FRAMES, rate=20)


def difference(a, b):
    return np.abs(a.astype(int) - b).mean()


def without(source, path, choose):
    """A copy that lacks one packet, chosen from all of them. Returns that one's frame number."""
    with av.open(source) as whole, av.open(path, "w") as copy:
        stream = copy.add_stream_from_template(whole.streams.video[0])
        packets = [packet for packet in whole.demux() if packet.size]
        lost = choose(packets)
        number = round(lost.pts * lost.time_base * 20)
        for packet in packets:
            if packet is not lost:
                packet.stream = stream
                copy.mux(packet)
    return number


def read_to_error(path):
    frames = []
    with pytest.raises(InputError, match="damaged or cut off"):
        frames.extend(read_video(path))
    return frames


@pytest.mark.parametrize("suffix", ["mkv", "ts"])
@pytest.mark.parametrize("encoder", ENCODERS)
def test_frames_that_depend_on_a_lost_keyframe_are_not_trusted(clean, tmp_path, encoder, suffix):
    whole, path = (
        ffmpeg("-i", clean, ENCODERS[encoder], tmp_path / "a.mp4"),
        tmp_path / f"b.{suffix}",
    )
    lost = without(whole, path, lambda packets: [p for p in packets if p.is_keyframe][1])
    frames = read_to_error(path)
    numbers = [round(frame.time * 20) for frame in frames]
    assert numbers == [i for i in range(60) if i != lost]
    assert [i for i, f in zip(numbers, frames, strict=True) if f.problem] == [
        *range(lost + 1, 2 * lost)
    ]
    assert all(
        difference(f.pixels(), FRAMES[i]) < 6
        for i, f in zip(numbers, frames, strict=True)
        if not f.problem
    )


def test_a_lost_frame_between_keyframes_gives_unusable_records(clean, tmp_path, segment):
    whole = ffmpeg("-i", clean, ENCODERS["H.264"], tmp_path / "a.mp4")
    without(whole, tmp_path / "b.mp4", lambda packets: packets[35])
    predict(tmp_path / "b.mp4", tmp_path / "out", segment, masks=False, overlays=False)
    lines = (tmp_path / "out" / "results.jsonl").read_text().splitlines()
    statuses = [json.loads(line)["status"] for line in lines]
    assert statuses == ["ok"] * 35 + ["unusable"] * 4 + ["ok"] * 20 + ["error"]


@pytest.mark.parametrize(
    "how",
    [
        "-c:v libx264 -flags +ildct+ilme",
        "-c:v libx264 -x264-params open-gop=1:keyint=12:slices=3:cqm=jvt",
        "-c:v libx264 -x264-params intra-refresh=1:keyint=12",
        "-c:v libx264 -pix_fmt yuv444p -x264-params cqm4=" + ",".join(map(str, range(6, 22))),
        "-c:v libx264 -profile:v baseline -vf select=mod(n\\,7) -fps_mode vfr",
        "-c:v libx265 -x265-params log-level=none:keyint=12",
        "-c:v mpeg4 -bf 2",
        "-c copy -output_ts_offset 30",
    ],
)
def test_whole_videos_of_every_kind_are_trusted(clean, tmp_path, how):
    frames = list(read_video(ffmpeg("-i", clean, how, tmp_path / "a.mkv")))
    assert len(frames) == (51 if "select" in how else 60)
    assert frames[0].time == 0 and not any(frame.problem for frame in frames)


def test_a_recording_that_starts_between_keyframes_is_read_from_the_next(clean, tmp_path):
    whole = ffmpeg("-i", clean, ENCODERS["H.264"], tmp_path / "a.mp4")
    without(whole, tmp_path / "b.ts", lambda packets: packets[0])
    assert [frame.problem for frame in read_video(tmp_path / "b.ts")] == [None] * 40


@pytest.mark.parametrize("ending", [b"", b"\xff\xd9"], ids=["cut", "closed"])
def test_a_cut_jpeg_in_a_video_is_not_filled_from_an_older_one(clean, tmp_path, ending):
    whole = ffmpeg("-i", clean, "-frames:v 5 -c:v mjpeg -q:v 2", tmp_path / "a.avi")
    with av.open(whole) as source, av.open(tmp_path / "b.avi", "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        for i, old in enumerate(packet for packet in source.demux() if packet.size):
            new = av.Packet(bytes(old)[: old.size * 2 // 3] + ending) if i == 2 else old
            new.pts, new.dts, new.time_base, new.stream = i, i, old.time_base, stream
            new.is_keyframe = True
            copy.mux(new)
    assert [bool(frame.problem) for frame in read_to_error(tmp_path / "b.avi")] == [0, 0, 1, 0, 0]


@pytest.mark.parametrize("encoder", ["H.264", "HEVC"])
def test_a_transport_stream_that_is_cut_off(clean, tmp_path, encoder):
    path = ffmpeg("-i", clean, ENCODERS[encoder], tmp_path / "a.ts")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 376 * 188 + 101])
    *whole, last = read_to_error(path)
    assert last.problem and whole and not any(frame.problem for frame in whole)


@pytest.mark.parametrize(
    "cells",
    [
        (-1, 0, 0, 1),
        (1, 0, 0, -1),
        (-1, 0, 0, -1),
        *((0, b, c, 0) for b in (-1, 1) for c in (-1, 1)),
    ],
)
def test_a_turned_or_mirrored_video_is_read_as_ffmpeg_shows_it(clean, tmp_path, cells):
    movie = bytearray(ffmpeg("-i", clean, "-c copy", tmp_path / "a.mp4").read_bytes())
    a, b, c, d = (cell << 16 for cell in cells)
    struct.pack_into(">5i", movie, movie.find(b"tkhd") + 44, a, b, 0, c, d)
    (tmp_path / "b.mp4").write_bytes(movie)
    shown = ffmpeg("-i", tmp_path / "b.mp4", "-frames:v 1 -qp 0", tmp_path / "shown.y4m")
    with av.open(shown) as video:
        expected = next(video.decode()).to_ndarray(format="rgb24")
    assert difference(expected[:96, :96], FRAMES[0][:, :96]) > 8
    assert difference(next(read_video(tmp_path / "b.mp4")).pixels(), expected) < 2


@pytest.mark.parametrize("squeeze", ["scale=128:72,setsar=3/4", "scale=96:96,setsar=4/3"])
def test_anamorphic_pixels_are_made_square(clean, tmp_path, squeeze):
    path = ffmpeg("-i", clean, f"-frames:v 1 -vf {squeeze}", tmp_path / "a.mp4")
    assert difference(next(read_video(path)).pixels(), FRAMES[0]) < 6


def test_deep_grey_is_stretched_as_in_a_picture(tmp_path):
    counts = 7000 + FRAMES[0][..., 1].astype("<u2") * 4
    counts.tofile(tmp_path / "raw")
    reading = "-f rawvideo -pix_fmt gray16le -s 128x96 -i"
    path = ffmpeg(reading, tmp_path / "raw", "-c:v ffv1", tmp_path / "a.mkv")
    assert np.array_equal(next(read_video(path)).pixels(), stretch(counts))
