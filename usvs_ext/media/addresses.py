"""The names of live sources, and keeping their passwords out of everything that we write."""

import re
from pathlib import Path
from urllib.parse import quote

# Up to the last @, as a password may hold one. A Path has already made one slash of the two.
_LOGIN = re.compile(r"(?i)(\b[a-z][a-z0-9+]+:/+)(.*)@")
_FIELD = re.compile(r"(?i)((?:pass|passwd|password|pwd|token|key|secret|auth|jwt)=)[^&\s]*")


def redact(text: str) -> str:
    """The text, with stars for the login and the secret fields of any URL in it."""
    return _FIELD.sub(r"\1***", _LOGIN.sub(r"\1***@", text)) if ":/" in text else text


def is_live(source: object) -> bool:
    """Whether this names a camera or an RTSP stream, and not a file."""
    name = str(source)
    if name.isdecimal():
        return isinstance(source, int) or not Path(name).exists()
    return bool(re.match(r"(?i)rtsps?://|/dev/video\d|/dev/v4l/", name))


def address_of(source: object) -> str:
    """What FFmpeg opens: a device's path, or a URL with its login escaped."""
    name = str(source)
    if name.isdecimal():
        return f"/dev/video{name}"
    return re.sub(r"^\w+://|(?<=://)[^/]*(?=@)", _as_ffmpeg_takes_it, name)


def _as_ffmpeg_takes_it(part: re.Match[str]) -> str:
    return quote(part[0], safe=":%") if part.start() else part[0].lower()
