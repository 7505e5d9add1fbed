"""The names of live sources, and keeping their passwords out of everything that we write."""

import re
from pathlib import Path
from urllib.parse import quote

STDIN = "-"
# In this order. A Path has already made one slash of a URL's two.
_SECRETS = (
    (r"(\b[a-z][a-z0-9+]+:/+)[^/\n]*@", r"\1***\0"),  # a login
    (r"((?:pass|passwd|password|pwd|token|key|secret|auth|jwt)=)[^&\s]*", r"\1***"),
    (r"(\b[a-z][a-z0-9+]+:/+).*@", r"\1***\0"),  # one with a slash in it
    (r"[^\s/:]+:[^\s/]+@", r"***\0"),  # one with no scheme before it
    (r"(://[\w.-]*:)(?!\d*(?:[/?:\s]|$))[^/\s]*", r"\1***"),  # one that lost its end
)


def redact(text: str) -> str:
    """The text, with stars for the login and the secret fields of any URL in it."""
    for pattern, stars in _SECRETS if ":" in text else ():
        text = re.sub(pattern, stars, text, flags=re.IGNORECASE)
    return text.replace("\0", "@")  # which stood in for it, so that no login is matched twice


def is_live(source: object) -> bool:
    """Whether this names a camera, a stream or stdin, and not a file."""
    name = str(source)
    if name.isdecimal():
        return isinstance(source, int) or not Path(name).exists()
    return bool(re.match(r"(?i)(rtsps?|https?|udp)://|/dev/video\d|/dev/v4l/|-\Z", name))


def address_of(source: object) -> str:
    """What FFmpeg opens: a device's path, or a URL with its login escaped."""
    name = str(source)
    if name.isdecimal():
        return f"/dev/video{name}"
    if name == STDIN:
        return "pipe:0"
    return re.sub(r"^\w+://|(?<=://)[^/]*(?=@)", _as_ffmpeg_takes_it, name)


def _as_ffmpeg_takes_it(part: re.Match[str]) -> str:
    return quote(part[0], safe=":%") if part.start() else part[0].lower()
