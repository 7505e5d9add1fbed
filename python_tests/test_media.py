"""Pictures and videos as people really save them."""

import io
import socket
import struct
import zlib
from contextlib import closing

import av
import cv2
import numpy as np
import pytest
from drawn import ffmpeg, panning, write_video
from PIL import Image, ImageOps

from usvs_ext import InputError
from usvs_ext.core.model_info import MARITIME_CLASSES
from usvs_ext.data.scenes import draw_scene
from usvs_ext.media.masks import write_mask
from usvs_ext.media.pictures import read_picture
from usvs_ext.media.video import VIDEO_SUFFIXES, VideoWriter, read_video

RGB = draw_scene(1, (96, 128)).picture


def difference(a, b):
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize(
    ("name", "mode", "most"),
    [
        ("a.png", "RGB", 0),
        ("a.png", "RGBA", 0),
        ("a.png", "P", 17),
        ("a.bmp", "RGB", 0),
        ("a.tiff", "RGB", 0),
        ("a.tiff", "CMYK", 0),
        ("a.jpg", "CMYK", 3),
        ("a.webp", "RGB", 4),
    ],
)
def test_formats_and_modes(tmp_path, name, mode, most):
    Image.fromarray(RGB).convert(mode).save(tmp_path / name)
    assert difference(read_picture(tmp_path / name), RGB) <= most


def test_grey(tmp_path):
    Image.fromarray(RGB[..., 1]).save(tmp_path / "a.png")
    assert np.array_equal(read_picture(tmp_path / "a.png"), RGB[..., [1, 1, 1]])


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation(tmp_path, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(np.rot90(RGB, turns)).save(tmp_path / "a.jpg", exif=exif, quality=95)
    for source in (tmp_path / "a.jpg", Image.open(tmp_path / "a.jpg")):
        assert difference(read_picture(source), RGB) < 3


@pytest.mark.parametrize("orientation", range(10))
def test_each_exif_orientation_is_as_pillow_shows_it(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(RGB).save(tmp_path / "a.jpg", exif=exif, quality=95)
    shown = np.array(ImageOps.exif_transpose(Image.open(tmp_path / "a.jpg")))
    assert difference(read_picture(tmp_path / "a.jpg"), shown) < 1


@pytest.mark.parametrize("name", ["a.png", "a.tiff", "a.pgm"])
def test_narrow_16_bit_frames_are_stretched(tmp_path, name):
    counts = (7000 + RGB[..., 1].astype(np.uint16) * 2).astype(np.uint16)
    counts[0, 0] = 65535  # a dead pixel
    Image.fromarray(counts).save(tmp_path / name)
    found = read_picture(tmp_path / name)
    assert (found.min(), found.max()) == (0, 255)
    assert np.corrcoef(found[..., 0].ravel(), RGB[..., 1].ravel())[0, 1] > 0.99


@pytest.mark.parametrize("ending", [b"", b"\xff\xd9", bytes(5000)], ids=["cut", "closed", "padded"])
@pytest.mark.parametrize("progressive", [False, True])
def test_a_cut_jpeg_is_refused(tmp_path, ending, progressive):
    whole = io.BytesIO()
    Image.fromarray(RGB).save(whole, "JPEG", quality=95, progressive=progressive)
    (tmp_path / "cut.jpg").write_bytes(whole.getvalue()[: whole.tell() * 2 // 3] + ending)
    with pytest.raises(InputError, match=r"cut\.jpg.*truncated"):
        read_picture(tmp_path / "cut.jpg")


@pytest.mark.parametrize("side", [10_001, 50_000])
def test_a_huge_picture_is_refused_from_its_header(tmp_path, side):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"))
    with pytest.raises(InputError, match="100 megapixels"):
        read_picture(tmp_path / "a.png")


@pytest.mark.parametrize("source", [RGB / 255, RGB[..., 0], RGB[:0], [[1]]])
def test_a_wrong_array_is_refused(source):
    with pytest.raises(InputError):
        read_picture(source)


def test_a_saved_mask_keeps_its_ids_and_shows_colours(tmp_path):
    mask = np.array([[0, 1, 2, 255]], np.uint8)
    write_mask(tmp_path / "m.png", mask, MARITIME_CLASSES, by_model=True)
    assert np.array_equal(Image.open(tmp_path / "m.png"), mask)
    assert read_picture(tmp_path / "m.png")[0, :3].tolist() == [
        list(c.color) for c in MARITIME_CLASSES
    ]


def encode(path, count=60, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream("libx264", 10)
        stream.codec_context.height, stream.codec_context.width = RGB.shape[:2]
        for i in range(count):
            noise = np.random.default_rng(i).integers(8, size=RGB.shape, dtype=np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(RGB, i, 1) ^ noise)))
        container.mux(stream.encode(None))


def test_uneven_times_survive_writing_and_reading(tmp_path):
    times = [0, 0.04, 0.5, 0.52, 3.0]
    with closing(VideoWriter(tmp_path / "v.mp4")) as writer:
        for time in times:
            writer.write(RGB[:95, :127], time)
    frames = list(read_video(tmp_path / "v.mp4"))
    assert [frame.time for frame in frames] == pytest.approx(times, abs=1e-3)
    assert difference(frames[0].pixels()[:95, :127], RGB[:95, :127]) < 5


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.avi"])
def test_a_cut_video_gives_its_frames_and_then_an_error(tmp_path, name):
    path = tmp_path / name
    encode(path, **({"movflags": "faststart"} if name == "v.mp4" else {}))
    assert len(list(read_video(path))) == 60
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    frames = []
    with pytest.raises(InputError, match="cut off"):
        frames.extend(read_video(path))
    assert 10 < len(frames) < 60


@pytest.mark.parametrize("content", [b"", b"not a video" * 99])
def test_a_file_that_is_no_video(tmp_path, content):
    (tmp_path / "v.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"v\.mp4"):
        list(read_video(tmp_path / "v.mp4"))


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.avi", "v.ts"])
def test_times_are_in_order_with_reordered_frames(tmp_path, name):
    encode(tmp_path / name, 12)
    times = [frame.time for frame in read_video(tmp_path / name)]
    assert times == pytest.approx(np.arange(12) / 10, abs=1e-3)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_a_thermal_frame_saved_in_three_channels_is_stretched_too(tmp_path, suffix):
    values = RGB[..., 1].astype(np.uint16) * 3 + 7000
    cv2.imwrite(str(tmp_path / f"one.{suffix}"), values)
    cv2.imwrite(str(tmp_path / f"three.{suffix}"), cv2.merge([values] * 3))
    one, three = (read_picture(tmp_path / f"{name}.{suffix}") for name in ("one", "three"))
    assert np.array_equal(one, three) and np.ptp(three) == 255
    cv2.imwrite(str(tmp_path / f"colour.{suffix}"), RGB[..., ::-1] * np.uint16(257))
    assert np.array_equal(read_picture(tmp_path / f"colour.{suffix}"), RGB)


@pytest.mark.parametrize("suffix", sorted(VIDEO_SUFFIXES))
def test_every_kind_of_video_is_read_with_a_title_in_latin_1(tmp_path, suffix):
    frames, title = panning(5), b"title=Bo\xe9".decode(errors="surrogateescape")
    plain = write_video(tmp_path / "plain.mp4", frames, 25)
    path = ffmpeg("-i", plain, "-metadata", title, tmp_path / f"a{suffix}")
    for frame, expected in zip(read_video(path), frames, strict=True):
        assert difference(frame.pixels(), expected) < 8


@pytest.mark.parametrize(
    "text",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nhttp://{}/a.ts\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile http://{}/a.ts\n",
    ],
    ids=["hls", "concat"],
)
def test_a_playlist_under_a_videos_name_fetches_nothing(tmp_path, text):
    with socket.create_server(("127.0.0.1", 0)) as server:
        (tmp_path / "a.mp4").write_text(text.format("{}:{}".format(*server.getsockname())))
        with pytest.raises(InputError):
            list(read_video(tmp_path / "a.mp4"))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
