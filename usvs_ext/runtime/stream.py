"""Segmenting a live source, as an iterator."""

from collections.abc import Callable, Generator

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike
from usvs_ext.core.frame import Frame, Tilt
from usvs_ext.inference.segmenter import Segmenter
from usvs_ext.runtime.feeds import from_camera, limited, with_attitude
from usvs_ext.runtime.loop import NO_ATTITUDE, follow
from usvs_ext.runtime.update import Update


def stream(
    source: str | int,
    segmenter: Segmenter | None = None,
    *,
    seconds: float | None = None,
    attitude: Callable[[float], tuple[float, float] | None] | None = None,
    certificate: PathLike | None = None,
) -> Generator[Update, None, None]:
    """Yield an ``Update`` for the newest frame whenever asked, and one a second if there is none.

    Args:
        source: A camera's number, its device, a URL, or ``"-"`` for stdin.
        segmenter: By default the bundled model's, with no camera.
        seconds: Ends it after so long.
        attitude: Is given a frame's time, and returns the camera's pitch and roll then in degrees,
            or None, which makes the frame unusable.
        certificate: A camera's own, to be trusted.

    Raises:
        InputError: If the source is of no kind that can be read. An outage is an update.
    """
    segmenter, feed = segmenter or Segmenter(), limited(from_camera(source, certificate), seconds)
    if attitude:
        if not segmenter.camera:
            raise InputError("an attitude needs a segmenter with a camera")

        def tilt_of(frame: Frame) -> Tilt | str:
            angles = attitude(frame.time or 0)
            return NO_ATTITUDE if angles is None else Tilt(*angles)

        feed = with_attitude(feed, tilt_of)
    yield from follow(feed, segmenter)
