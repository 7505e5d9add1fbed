"""A camera, an IMU and a listener round `usvs ros`, in ROS's Python. Prints what it heard.

It is run in a network namespace of its own, which has only loopback.
"""

import array
import fcntl
import json
import math
import signal
import socket
import struct
import subprocess
import sys
import time

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from drawn import panning
from geometry_msgs.msg import Quaternion
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu, LaserScan
from std_msgs.msg import Header, String

from usvs_ext.media.pictures import encode_jpeg

SIOCSIFFLAGS, IFF_UP, FRAMES, HERTZ = 0x8914, 1, panning(20, (192, 256)), 150
OUTPUTS = {"usvs/scan": LaserScan, "usvs/mask": Image, "usvs/overlay": Image}
OUTPUTS |= {"usvs/tracks": String, "diagnostics": DiagnosticArray}
FAULTS = {"frozen": "has not changed", "late": "over 1 s old", "silent": "no new frame"}


def seconds(stamp):
    return stamp.sec + stamp.nanosec / 1e9


def main(kind):
    fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    options = ["--camera-height", "2", "--imu", "imu", "--ros-args", "-r", "image:=bow"]
    ours = subprocess.Popen([sys.executable, "-m", "usvs_ext", "ros", *options])
    rclpy.init()
    node, heard, sent = rclpy.create_node("peer"), {topic: [] for topic in OUTPUTS}, set()
    for topic, message_type in OUTPUTS.items():
        keep = heard[topic].append
        node.create_subscription(
            message_type, topic, lambda m, keep=keep: keep((time.time(), m)), 9
        )
    is_raw = kind == "raw"
    image_type, quality = (Image, 1) if is_raw else (CompressedImage, qos_profile_sensor_data)
    images = node.create_publisher(image_type, "bow", quality)
    infos, imu = (node.create_publisher(*a, 1) for a in ((CameraInfo, "camera_info"), (Imu, "imu")))
    payloads = [array.array("B", f.tobytes() if is_raw else encode_jpeg(f, 90)) for f in FRAMES]
    form = {"height": 192, "width": 256, "encoding": "rgb8", "step": 768} if is_raw else {}

    def publish():
        stamp, half = node.get_clock().now().to_msg(), math.radians(6)
        stamp.sec -= 3 if fault == "late" else 0
        header = Header(stamp=stamp, frame_id="bow")
        payload = payloads[0 if fault == "frozen" else len(sent) % len(payloads)]
        matrix = [128.0, 0, 127.5, 0, 128, 95.5, 0, 0, 1]
        infos.publish(CameraInfo(height=192, width=256, k=list(map(float, matrix))))
        imu.publish(Imu(header=header, orientation=Quaternion(y=math.sin(half), w=math.cos(half))))
        images.publish(image_type(header=header, data=payload, **form))
        sent.add((header.stamp.sec, header.stamp.nanosec))

    def spin_until(is_done):
        end = time.monotonic() + 40
        while not is_done() and time.monotonic() < end and ours.poll() is None:
            rclpy.spin_once(node, timeout_sec=0.05)

    def last_report():
        return heard["diagnostics"][-1][1].status[0].message

    fault, timer, noticed = None, node.create_timer(1 / HERTZ, publish), []
    spin_until(lambda: len(heard["usvs/scan"]) >= 60)
    tracks = json.loads(heard["usvs/tracks"][-1][1].data)
    for fault, words in FAULTS.items():
        if fault == "silent":
            timer.cancel()
        spin_until(lambda words=words: words in last_report())
        noticed += [fault] if words in last_report() else []
    ours.send_signal(signal.SIGTERM)
    scans, (_, scan) = heard["usvs/scan"], heard["usvs/scan"][-1]
    report = {
        "exit": ours.wait(30),
        "sent": len(sent),
        "stamps_are_ours": {(m.header.stamp.sec, m.header.stamp.nanosec) for _, m in scans} <= sent,
        "delays": [at - seconds(m.header.stamp) for at, m in scans],
        "scan": [scan.header.frame_id, scan.range_min, sum(map(math.isfinite, scan.ranges))],
        "pictures": [
            [heard[t][-1][1].encoding, heard[t][-1][1].step] for t in ("usvs/mask", "usvs/overlay")
        ],
        "tracks": tracks,
        "noticed": noticed,
        "last_level": ord(heard["diagnostics"][-1][1].status[0].level),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main(sys.argv[1])
