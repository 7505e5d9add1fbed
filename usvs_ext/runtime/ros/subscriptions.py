"""A camera's and an IMU's topics, as a feed of frames."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from rclpy.validate_topic_name import validate_topic_name
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu

from usvs_ext.core.errors import InputError
from usvs_ext.core.frame import STALE_SECONDS, Frame, Gap
from usvs_ext.media.frozen import FreezeWatch
from usvs_ext.media.live import FROZEN, STALLED, CaptureClock
from usvs_ext.media.ros_messages import pixels_of, seconds_of, tilt_of
from usvs_ext.navigation.attitude_log import RecentAttitude
from usvs_ext.navigation.calibration import lens_of_camera_info
from usvs_ext.navigation.lens import Lens
from usvs_ext.runtime.feeds import Feed
from usvs_ext.runtime.update import Origin

KINDS = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}
HEADERS_KEPT = 32
OTHER_CLOCK = 60.0
"""Stamps that are further than this many seconds from the node's clock are on another."""


class Subscriptions:
    """Keeps only the newest image. Its callbacks run on the executor's thread."""

    def __init__(self, node: Node, image: str, info: str | None, imu: str | None) -> None:
        validate_topic_name(image)
        self._node, self._topic = node, node.resolve_topic_name(image)
        self._news = threading.Condition()
        self._newest: tuple[Any, int, float] | None = None
        self._clock, self._last_stamp, self._count = CaptureClock(), -1.0, 0
        self._watch = FreezeWatch()
        self._subscribed: tuple[Any, Any] | None = None
        self._attitude = RecentAttitude() if imu else None
        self._info: Any = None
        self.headers = OrderedDict[int, Any]()
        """Of the last few frames that were fed, by their index."""
        if info:
            node.create_subscription(CameraInfo, info, self._on_info, qos_profile_sensor_data)
        if imu:
            node.create_subscription(Imu, imu, self._on_imu, qos_profile_sensor_data)
        node.create_timer(0.25, self._subscribe_as_published)

    def feed(self, is_running: Callable[[], bool], on_lens: Callable[[Lens], None] | None) -> Feed:
        """``on_lens`` is given the camera's lens before each frame, which waits for one."""
        origin = Origin(self._topic, is_live=True)
        while is_running():
            with self._news:
                self._news.wait_for(lambda: self._newest, STALE_SECONDS)
                newest, self._newest = self._newest, None
            if newest is None:
                waiting = Gap("connecting", f"no image has come on {self._topic}")
                yield origin, STALLED if self._count else waiting
            elif on_lens and self._info is None:
                yield origin, Gap("connecting", "no CameraInfo has come")
            else:
                yield origin, self._frame(*newest, on_lens)

    def _frame(
        self, message: Any, index: int, taken: float, on_lens: Callable[[Lens], None] | None
    ) -> Frame | Gap:
        try:
            pixels = pixels_of(message)
            if on_lens:
                on_lens(lens_of_camera_info(self._info))
        except InputError as error:
            return Gap("stalled", str(error))
        if self._watch.repeats(pixels, taken):
            return FROZEN
        self.headers[index] = message.header
        if len(self.headers) > HEADERS_KEPT:
            self.headers.popitem(last=False)
        frame = Frame(lambda: pixels, index, seconds_of(message), taken)
        tilt = self._attitude.tilt_at(seconds_of(message)) if self._attitude else None
        return replace(frame, problem=tilt) if isinstance(tilt, str) else replace(frame, tilt=tilt)

    def _subscribe_as_published(self) -> None:
        """A reliable subscriber gets nothing from a best-effort camera, and the reverse loses
        many large images."""
        publishers = self._node.get_publishers_info_by_topic(self._topic)
        if not (known := [p for p in publishers if p.topic_type in KINDS]):
            return
        is_reliable = all(p.qos_profile.reliability == ReliabilityPolicy.RELIABLE for p in known)
        wanted = known[0].topic_type, is_reliable
        if self._subscribed and self._subscribed[0] == wanted:
            return
        if self._subscribed:
            self._node.destroy_subscription(self._subscribed[1])
        policy = ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT
        subscribe = partial(self._node.create_subscription, KINDS[wanted[0]], self._topic)
        self._subscribed = (
            wanted,
            subscribe(self._on_image, QoSProfile(depth=1, reliability=policy)),
        )

    def _on_image(self, message: Any) -> None:
        stamp, now = seconds_of(message), time.monotonic()
        if stamp and stamp == self._last_stamp:  # a driver that repeats its last image
            return
        age = self._node.get_clock().now().nanoseconds / 1e9 - stamp
        is_on_our_clock = abs(age) < OTHER_CLOCK
        taken = now - max(0, age) if is_on_our_clock else self._clock.taken(stamp or None, now)
        self._last_stamp = stamp
        with self._news:
            self._newest, self._count = (message, self._count, taken), self._count + 1
            self._news.notify()

    def _on_info(self, message: Any) -> None:
        self._info = message

    def _on_imu(self, message: Any) -> None:
        if self._attitude and (tilt := tilt_of(message)):
            self._attitude.add(seconds_of(message), tilt)
