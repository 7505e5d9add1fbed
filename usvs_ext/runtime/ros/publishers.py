"""The sink that publishes each frame's results, with that frame's own stamp."""

import array
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from sensor_msgs.msg import Image, LaserScan
from std_msgs.msg import Header, String

from usvs_ext.media.pictures import UInt8Array
from usvs_ext.runtime.sinks import Sink
from usvs_ext.runtime.update import Update


class Publishers(Sink):
    """With no view, no scan goes out. An empty one would tell Nav2 that its sensor is well."""

    backlog = 1

    def __init__(self, node: Node, headers: Mapping[int, Any], scan_frame: str) -> None:
        self._node, self._headers, self._scan_frame = node, headers, scan_frame
        self._mask = node.create_publisher(Image, "~/mask", 1)
        self._overlay = node.create_publisher(Image, "~/overlay", 1)
        self._scan = node.create_publisher(LaserScan, "~/scan", 1)
        self._tracks = node.create_publisher(String, "~/tracks", 1)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 1)

    def write(self, update: Update) -> None:
        update = update.as_of_now()
        self._report(update)
        result, header = (
            update.result,
            self._headers.get(-1 if update.frame is None else update.frame),
        )
        if not (result and header):
            return
        if result.scan and update.status == "ok":
            fields = result.scan.to_laser_scan()
            scan_header = Header(stamp=header.stamp, frame_id=self._scan_frame)
            self._scan.publish(LaserScan(header=scan_header, **fields))
        stamp = {"sec": header.stamp.sec, "nanosec": header.stamp.nanosec}
        tracks = [track.to_dict() for track in result.tracks or ()]
        self._tracks.publish(
            String(data=json.dumps({"stamp": stamp, "status": update.status, "tracks": tracks}))
        )
        self._mask.publish(_image(result.mask, "mono8", header))
        if self._overlay.get_subscription_count():
            self._overlay.publish(_image(result.overlay(), "rgb8", header))

    def _report(self, update: Update) -> None:
        doubt = update.result.attitude.problem if update.result and update.result.attitude else None
        level = DiagnosticStatus.WARN if doubt else DiagnosticStatus.OK
        status = DiagnosticStatus(
            level=level if update.status == "ok" else DiagnosticStatus.ERROR,
            name=self._node.get_name(),
            message=update.problem or doubt or "ok",
            hardware_id=update.source,
            values=[
                KeyValue(key=key, value=str(getattr(update, key))) for key in ("status", "delay")
            ],
        )
        header = Header(stamp=self._node.get_clock().now().to_msg())
        self._diagnostics.publish(DiagnosticArray(header=header, status=[status]))


def _image(pixels: UInt8Array, encoding: str, header: Header) -> Image:
    height, width = pixels.shape[:2]
    data = array.array("B", np.ascontiguousarray(pixels).tobytes())  # which rclpy takes unchecked
    step = len(data) // height
    return Image(header=header, height=height, width=width, encoding=encoding, step=step, data=data)
