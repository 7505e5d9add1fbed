"""Opening each kind of live source with FFmpeg."""

import fcntl
import struct
from pathlib import Path

import av

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike
from usvs_ext.media.addresses import STDIN, address_of, is_live, redact
from usvs_ext.media.decoding import ANY_TITLE
from usvs_ext.media.tls import PORTS, Tls

GIVE_UP_SECONDS = 4.0
# Frames that FFmpeg held back to study them would arrive old, and look new.
NO_PROBING = {"probesize": "32", "analyzeduration": "1", "fpsprobesize": "0"}
BYTE_STREAMS = {
    # Naming them keeps a playlist from making us open anything else.
    "format_whitelist": "mpegts,h264,hevc,mjpeg,jpeg_pipe,mpjpeg,matroska,webm,flv,nut",
    "formatprobesize": "32768",  # FFmpeg would wait for a megabyte of bare JPEGs
}
OPTIONS = {
    "rtsp": {"rtsp_transport": "tcp", "allowed_media_types": "video"},
    "udp": BYTE_STREAMS | {"overrun_nonfatal": "1", "buffer_size": str(4 << 20)},
    "http": BYTE_STREAMS,
    "pipe": BYTE_STREAMS,
}
UNSTAMPED = ("h264", "hevc", "mjpeg", "jpeg_pipe", "mpjpeg")
"""Formats with no clock, for which FFmpeg makes up time stamps."""

VIDIOC_G_FMT, V4L2_CAPTURE, V4L2_FORMAT_BYTES = 0xC0D05604, 1, 208
V4L2_FORMATS = {
    **dict.fromkeys((b"MJPG", b"JPEG"), "mjpeg"),
    **{b"H264": "h264", b"YUYV": "yuyv422", b"UYVY": "uyvy422", b"NV12": "nv12"},
    **{b"YU12": "yuv420p", b"GREY": "gray", b"Y16 ": "gray16le"},
}


class Connection:
    """A live source's address. ``certificate`` is a PEM file to trust, for a camera's own."""

    def __init__(self, source: object, certificate: PathLike | None = None) -> None:
        self.name, self._address = redact(str(source)), address_of(source)
        if not is_live(source):
            raise InputError(
                f"{self.name} is not a camera's number, its device, a stream's URL or -"
            )
        self.is_stdin = str(source) == STDIN
        self._scheme = self._address.partition(":")[0] if ":" in self._address[:6] else "device"
        if self._scheme == "device" and not Path(self._address).exists():
            raise InputError(f"{self.name}: no such file, and no camera at {self._address}")
        self._tls = Tls(self._address, certificate) if self._scheme in PORTS else None
        if certificate is not None and not self._tls:
            raise InputError("a certificate is for an rtsps:// or https:// source")

    def open(self) -> av.container.InputContainer:
        family = self._scheme.removesuffix("s")
        options = _device_format(self._address) if family == "device" else OPTIONS[family]
        trust = self._tls.options(GIVE_UP_SECONDS) if self._tls else {}
        return av.open(
            self._address,
            format={"device": "v4l2", "rtsp": "rtsp"}.get(family),
            container_options=options | NO_PROBING | trust,
            timeout=None if self.is_stdin else GIVE_UP_SECONDS,
            **ANY_TITLE,
        )


def _device_format(path: str) -> dict[str, str]:
    """The format that a camera is set to. Unasked, FFmpeg would take an uncompressed one."""
    with Path(path).open("rb", buffering=0) as device:
        request = struct.pack("I", V4L2_CAPTURE).ljust(V4L2_FORMAT_BYTES, b"\0")
        width, height, code = struct.unpack_from(
            "8xII4s", fcntl.ioctl(device, VIDIOC_G_FMT, request)
        )
    size = {"video_size": f"{width}x{height}"}
    return size | ({"input_format": V4L2_FORMATS[code]} if code in V4L2_FORMATS else {})
