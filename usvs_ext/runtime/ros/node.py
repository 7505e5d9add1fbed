"""Running the loop as a node."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

import rclpy
from rclpy.exceptions import NameValidationException
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from usvs_ext.core.errors import InputError, first_line
from usvs_ext.inference.segmenter import Segmenter
from usvs_ext.navigation.camera import Camera
from usvs_ext.navigation.lens import Lens
from usvs_ext.runtime.loop import follow
from usvs_ext.runtime.outlet import deliver
from usvs_ext.runtime.ros.publishers import Publishers
from usvs_ext.runtime.ros.subscriptions import Subscriptions
from usvs_ext.runtime.update import Update


def run_node(
    segmenter: Segmenter,
    image: str = "image",
    *,
    imu: str | None = None,
    camera_info: tuple[str, Callable[[Lens], Camera]] | None = None,
    scan_frame: str = "usvs_scan",
    ros_arguments: Sequence[str] = (),
    on_update: Callable[[Update], None] = lambda update: None,
) -> None:
    """Until Ctrl-C. ``camera_info`` is a topic, and what makes the camera of the lens on it."""
    if imu and not (segmenter.camera or camera_info):
        raise InputError("an IMU needs a camera: give its height")

    def use_lens(lens: Lens) -> None:
        assert camera_info
        segmenter.camera = camera_info[1](lens)

    rclpy.init(args=list(ros_arguments), signal_handler_options=SignalHandlerOptions.NO)
    node, executor = rclpy.create_node("usvs"), SingleThreadedExecutor()
    spinning = threading.Thread(target=executor.spin, daemon=True)
    try:
        topics = Subscriptions(node, image, camera_info[0] if camera_info else None, imu)
        sink = Publishers(node, topics.headers, scan_frame)
        executor.add_node(node)
        spinning.start()
        feed = topics.feed(spinning.is_alive, use_lens if camera_info else None)
        with suppress(KeyboardInterrupt):
            deliver(follow(feed, segmenter), lambda: [sink], on_update)
    except NameValidationException as error:
        raise InputError(first_line(error)) from error
    finally:
        executor.shutdown()
        if spinning.is_alive():
            spinning.join()
        node.destroy_node()
        rclpy.shutdown()
