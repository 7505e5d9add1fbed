"""The link to an autopilot, against a stand-in on loopback."""

import json
import math
import os
import pty
import select
import struct
import time
from contextlib import closing

import numpy as np
import pytest
from autopilot import SYSTEM, StandIn
from drawn import panning, write_video
from pymavlink.dialects.v20 import common
from rtsp import free_port
from test_live_sources import FRAMES, mjpeg_camera
from worlds import World, seen, turn

from usvs_ext import Camera, InputError, Result
from usvs_ext.core.frame import Frame
from usvs_ext.navigation.attitude_log import AttitudeLog
from usvs_ext.runtime.mavlink.link import Autopilot
from usvs_ext.runtime.mavlink.sectors import sectors_of
from usvs_ext.runtime.update import Origin, Update

CAMERA, BOW = Camera(2, fov=90, pitch=5), Origin("bow", is_live=True)
BUOY = World(((10 * math.cos(math.radians(20)), 10 * math.sin(math.radians(20)), 0.2),))
CLEAR = seen(BUOY.mask(2, 90, turn(5), (384, 512)), CAMERA)
FACED = [*range(10), *range(63, 72)]


def update_of(result):
    return Update(BOW, result.status, result.problem, 0, 0, result, 0, time.monotonic())


def is_blocked(message):
    return [i for i, cm in enumerate(message.distances) if cm == message.min_distance] == FACED


def has_the_buoy(message):
    return 900 < message.distances[68] <= 980


@pytest.fixture
def linked():
    port = free_port()
    with (
        closing(StandIn(f"udpin:127.0.0.1:{port}")) as boat,
        closing(Autopilot(f"udpout:127.0.0.1:{port}", CAMERA)) as link,
    ):
        yield boat, link


def test_a_buoy_to_port_is_in_its_clockwise_sector(linked):
    boat, link = linked
    assert is_blocked(boat.next("OBSTACLE_DISTANCE"))
    link.write(update_of(CLEAR))
    message = boat.next("OBSTACLE_DISTANCE", has_the_buoy)
    assert (message.increment, message.angle_offset, message.frame) == (5, 0, 12)
    assert {message.distances[i] for i in (0, 4, 67, 69)} == {message.max_distance + 1}
    assert set(message.distances[10:63]) == {65535}


@pytest.mark.parametrize("why", ["unusable", "stalled", "disconnected", "no more updates", "ended"])
def test_without_a_view_the_cameras_sectors_are_blocked(linked, why):
    boat, link = linked
    link.write(update_of(CLEAR))
    boat.next("OBSTACLE_DISTANCE", has_the_buoy)
    if why == "unusable":
        link.write(update_of(Result.unusable(CLEAR.image, CLEAR.classes, why, CAMERA)))
    elif why == "ended":
        link.close()
        time.sleep(0.3)
        assert is_blocked([m for m in boat.received if m.get_type() == "OBSTACLE_DISTANCE"][-1])
        return
    elif why != "no more updates":
        link.write(Update.without_frame(BOW, why, why))
    words = "over 1 s old" if why == "no more updates" else why
    assert boat.next("STATUSTEXT", lambda message: words in message.text).severity == 4
    assert is_blocked(boat.next("OBSTACLE_DISTANCE"))


def test_a_blind_patch_and_a_quay_are_blocked_and_the_hull_is_not():
    mask, hull = World().mask(2, 90, turn(5), (384, 512)), np.zeros((384, 512), np.uint8)
    mask[340:, 100:130], mask[200:, 380:410], hull[180:230, 240:272] = 255, 0, 1
    distances = sectors_of(seen(mask, CAMERA, hull).scan).distances
    assert [distances[i] for i in (66, 6, 0)] == [20, 20, 65535]


def test_it_asks_only_for_the_attitude_and_turns_its_signs_into_ours(linked):
    boat, link = linked
    request = boat.next("COMMAND_LONG")
    assert (request.command, request.param1, request.get_srcSystem()) == (511, 30, SYSTEM)
    assert link.tilt_at(Frame(None, taken=time.monotonic()), 0) is None
    boat.degrees = 3, 4, 30  # to starboard, bow up, to starboard
    boat.next("HEARTBEAT")
    tilt = link.tilt_at(Frame(None, taken=time.monotonic()), -0.05)
    assert tilt == pytest.approx((-4, 3, True, -30), abs=1e-4)
    assert "no attitude" in link.tilt_at(Frame(None, taken=time.monotonic() + 5), 0)
    kinds = {message.get_type() for message in boat.received}
    assert kinds == {"HEARTBEAT", "OBSTACLE_DISTANCE", "STATUSTEXT", "COMMAND_LONG"}


@pytest.mark.parametrize(("ours", "theirs"), [("tcp", "tcpin"), ("udpin", "udpout")])
def test_a_lost_link_is_regained(ours, theirs, capsys):
    place = f"127.0.0.1:{free_port()}"
    with closing(Autopilot(f"{ours}:{place}", CAMERA)):
        for _ in range(2):
            with closing(StandIn(f"{theirs}:{place}")) as boat:
                assert is_blocked(boat.next("OBSTACLE_DISTANCE"))
    assert capsys.readouterr().out == ""


def test_a_serial_port():
    far_end, near_end = pty.openpty()
    codec, kinds = common.MAVLink(None), set()
    with closing(Autopilot(f"{os.ttyname(near_end)},921600", CAMERA)):
        while "OBSTACLE_DISTANCE" not in kinds:
            assert select.select([far_end], [], [], 30)[0]
            kinds |= {m.get_type() for m in codec.parse_buffer(os.read(far_end, 4096)) or ()}
    os.close(far_end), os.close(near_end)


@pytest.mark.parametrize("address", ["", "flight.tlog", "udpout:127.0.0.1", "tcp:127.0.0.1:99999"])
def test_a_wrong_address_is_named(address):
    with pytest.raises(InputError, match="not a MAVLink address"):
        Autopilot(address, CAMERA)


def test_the_command_takes_each_frames_attitude_from_the_autopilot(usvs):
    port, mount = free_port(), ["--camera-height", 2, "--fov", 90, "--pitch", 12]
    with closing(StandIn(f"udpin:127.0.0.1:{port}", (1, 3, 0))), mjpeg_camera(FRAMES) as url:
        link = "--mavlink", f"udpout:127.0.0.1:{port}"
        status, text, _ = usvs("predict", url, *link, *mount, "--out", "-", "--seconds", 3)
    used = [r["attitude"] for r in map(json.loads, text.splitlines()) if r["status"] == "ok"][-1]
    assert (status, used["pitch"], used["roll"]) == pytest.approx((0, 9, 1), abs=0.02)


def test_a_video_stands_in_for_the_camera_at_its_own_pace(tmp_path, usvs):
    video, port = write_video(tmp_path / "a.mp4", panning(20), rate=10), free_port()
    with closing(StandIn(f"udpin:127.0.0.1:{port}")) as boat:
        link = "--mavlink", f"udpout:127.0.0.1:{port}", "--camera-height", 2, "--fov", 90
        status, text, _ = usvs("predict", video, *link, "--out", "-")
    records = [r for r in map(json.loads, text.splitlines()) if r["status"] == "ok"]
    assert (status, records[-1]["time"] - records[0]["time"] > 1.5) == (0, True)
    assert not all(is_blocked(m) for m in boat.received if m.get_type() == "OBSTACLE_DISTANCE")


def test_an_armed_boat_is_never_sent_a_recordings_free_water():
    port = free_port()
    with (
        closing(StandIn(f"udpin:127.0.0.1:{port}")) as boat,
        closing(Autopilot(f"udpout:127.0.0.1:{port}", CAMERA, is_recording=True)) as link,
    ):
        link.write(Update(BOW, "ok", None, result=CLEAR))  # with no time, so that it stays fresh
        boat.next("OBSTACLE_DISTANCE", has_the_buoy)
        boat.mode = common.MAV_MODE_FLAG_SAFETY_ARMED
        boat.next("STATUSTEXT", lambda message: message.text == "No view: a recording is playing")
        assert is_blocked(boat.next("OBSTACLE_DISTANCE"))


def test_a_telemetry_log(tmp_path):
    codec, data = common.MAVLink(None, SYSTEM, 1), b""
    for seconds, pitch, version_1 in ((100, 0.1, True), (100.2, 0.2, False)):
        for message in (
            codec.heartbeat_encode(11, 3, 0, 0, 4),
            codec.attitude_encode(0, 0.05, pitch, 3, 0, 0, 0),
        ):
            data += struct.pack(">Q", int(seconds * 1e6)) + message.pack(codec, version_1)
    (tmp_path / "a.tlog").write_bytes(data + data[:15])
    tilt = AttitudeLog.read(tmp_path / "a.tlog", 100).tilt_at(0.1)
    assert np.radians([tilt.pitch, tilt.roll, tilt.heading]) == pytest.approx(
        [-0.15, 0.05, -3], 1e-4
    )


def test_a_camera_that_points_over_all_the_water_in_range_is_blocked():
    camera = Camera(1, fov=30).aboard(-11, 0)
    sent = sectors_of(seen(np.zeros((192, 256), np.uint8), camera).scan)
    assert sent.distances[:3] == sent.distances[-3:] == [20] * 3
