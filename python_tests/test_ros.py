"""`usvs ros`, between real rclpy processes."""

import json
import math
import os
import subprocess
from pathlib import Path

import pytest


@pytest.mark.skipif(not os.environ.get("USVS_ROS_PYTHON"), reason="needs USVS_ROS_PYTHON")
@pytest.mark.parametrize("kind", ["raw", "compressed"])
def test_images_go_in_and_scans_come_out_with_their_stamps(tmp_path, kind):
    peer = [os.environ["USVS_ROS_PYTHON"], Path(__file__).with_name("ros_peer.py"), kind]
    settings = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_LOG_DIR": str(tmp_path)}
    done = subprocess.run(
        ["unshare", "--map-root-user", "--net", *peer],
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=150,
    )
    assert done.returncode == 0, done.stderr
    heard = json.loads(done.stdout.splitlines()[-1])
    assert (heard["exit"], heard["stamps_are_ours"], heard["last_level"]) == (0, True, 2)
    assert heard["sent"] > len(heard["delays"]) >= 60 and max(heard["delays"][40:60]) < 1
    frame, nearest, hits = heard["scan"]
    lowest_dip = math.radians(12 + 0.5) + math.atan(96 / 128)  # by the IMU and the CameraInfo
    assert (frame, hits > 0) == ("usvs_scan", True)
    assert nearest == pytest.approx(2 * math.cos(math.radians(12)) / math.tan(lowest_dip), 0.02)
    assert heard["pictures"] == [["mono8", 256], ["rgb8", 768]]
    assert heard["tracks"]["tracks"] and heard["noticed"] == ["frozen", "late", "silent"]


def test_without_ros_the_command_says_what_it_needs(usvs):
    status, _, errors = usvs("ros")
    assert (status, "source ROS 2" in errors) == (2, True)
