"""The horizon, what it does to a given attitude, and recorded attitudes."""

import json
import math

import numpy as np
import pytest
from drawn import save, scene, write_video
from worlds import COLORS, World, seen, turn

from usvs_ext import Camera, InputError, Segmenter, predict
from usvs_ext.core.frame import Tilt
from usvs_ext.navigation.attitude_log import AttitudeLog, RecentAttitude

SIZE = 384, 512
PILE = World(((10.3, 0, 0.3),))


def attitudes(count):
    rng = np.random.default_rng(0)
    return zip(rng.uniform(-10, 20, count), rng.uniform(-15, 15, count), strict=True)


def test_the_horizon_gives_the_attitude():
    for pitch, roll in attitudes(20):
        horizon = seen(PILE.mask(2, 90, turn(pitch, roll), SIZE), Camera(2, fov=90)).horizon
        assert horizon.angle_from(pitch, roll) < 0.2


@pytest.mark.parametrize("shore", [8, 40, 600])
def test_a_shore_is_only_a_bound(shore):
    for pitch, roll in attitudes(10):
        horizon = seen(World(shore=shore).mask(2, 90, turn(pitch, roll)), Camera(2, fov=90)).horizon
        dip = math.degrees(math.atan(2 / shore))
        assert horizon.pitch is None and horizon.allows(pitch, roll)
        assert horizon.least_pitch(roll) == pytest.approx(pitch - dip, abs=0.6)
        assert not horizon.allows(pitch - dip - 3, roll)


def test_water_that_fades_into_fog_is_no_horizon():
    result = seen(World().mask(2, 90, turn(3)), Camera(2, fov=90))
    result.image[:] = 180 + COLORS[result.mask] // 40
    assert result.horizon.pitch is None


def test_a_sure_horizon_tightens_the_tolerance():
    result = seen(PILE.mask(2, 90, turn(4.5, 1), SIZE), Camera(2, fov=90, pitch=3))
    expected = {"pitch": 4.5, "roll": 1, "tolerance": 0.5, "source": "horizon", "problem": None}
    assert result.to_dict()["attitude"] == pytest.approx(expected, abs=0.1)
    assert result.scan.range_max > 70 and result.obstacles[0].range == pytest.approx(10, abs=0.2)


@pytest.mark.parametrize("shore", [np.inf, 200, 25])
@pytest.mark.parametrize(("pitch", "roll"), [(12, 0), (20, 0), (0, 15), (8, -10)])
def test_a_wrong_attitude_is_reported_and_makes_no_range_too_long(shore, pitch, roll):
    world = World(PILE.piles, shore)
    result = seen(world.mask(2, 90, turn(pitch, roll), SIZE), Camera(2, fov=90))
    scan = result.scan
    assert "contradicts pitch 0.0 and roll 0.0" in result.attitude.problem
    assert not scan.ranges[round(-scan.angle_min / scan.angle_increment)] > 10
    assert not (scan.ranges.clip(max=scan.range_max) > shore).any()


def test_a_horizon_that_is_too_low_does_not_lengthen_the_ranges():
    """It may be the foot of something white."""
    result = seen(World().mask(2, 90, turn(-8)), Camera(2, fov=90))
    assert (result.attitude.source, bool(result.attitude.problem)) == ("given", True)
    assert not (result.scan.ranges > 15).any()


def test_the_command_says_that_the_picture_contradicts_it(tmp_path, usvs, logged):
    save(tmp_path / "a.png", scene(0, SIZE).picture)
    options = "--out", "-", "--camera-height", 2, "--fov", 90, "--pitch", -6
    status, text, errors = usvs("predict", tmp_path / "a.png", *options)
    assert "contradicts pitch -6.0" in json.loads(text)["attitude"]["problem"]
    assert (status, "1 of 1 frames contradict" in errors, len(logged)) == (0, True, 1)


def test_the_overlay_shows_the_horizon_and_the_rings():
    result = seen(World().mask(2, 90, turn(), SIZE), Camera(2, fov=90))
    white = np.flatnonzero((result.overlay()[:, 236] > 200).all(1))
    for metres in (np.inf, 10, 5):  # straight ahead, 256 pixels stand for a slope of 1
        assert np.abs(white - (191.5 + 256 * 2 / metres)).min() <= 1


def log_of(tmp_path, text, offset=0):
    (tmp_path / "log.csv").write_bytes(text.encode())
    return AttitudeLog.read(tmp_path / "log.csv", offset)


@pytest.mark.parametrize(
    "text",
    [
        "time,pitch,roll\n100,2,-4\n100.4,4,0\n",
        "# bow IMU\nTime (µs),pitch,roll\n1e8,2,356\n100.4e6,4,0\n100.5e6,4",
        "time,pitch,roll\n100,2,-4\n  \n100.4,4,0\n",
        "TimeUS,Roll,Pitch\n100000000,-4,-2\n100400000,0,-4\n",
        "\ufeffRoll (deg);Yaw;Pitch (deg);Time (s)\r\n-4,0;9;2;100\r\n0;9;4;100,4\r\n\r\n",
        f"time_ms\tpitch_up\troll_rad\n100000\t-2\t{math.radians(-4)}\n100200\t\t0\n100400\t-4\t0",
    ],
)
def test_logs_as_people_save_them(tmp_path, text):
    assert log_of(tmp_path, text, 100).tilt_at(0.1) == pytest.approx((2.5, -3, True, None))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "one column for the time"),
        ("time,-pitch,roll\n", "one column for the pitch"),
        ("time,pitch,pitch_up,roll\n", "one column for the pitch"),
        ("time,pitch,roll\n0,1,2\n1,x,2\n", "line 3"),
        ("time,pitch,roll\n0,1,2\n1,2\n", "too few cells"),
        ("time,pitch,roll\n1,1,2\n0,1,2\n", "never go back"),
    ],
)
def test_a_wrong_log_is_named(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        log_of(tmp_path, text)


def test_a_live_frame_may_lead_the_last_sample_a_little():
    recent = RecentAttitude()
    recent.add(5.00, Tilt(1, 0, True, 179))
    recent.add(5.02, Tilt(2, 0, True, -179))
    assert recent.tilt_at(5.01) == pytest.approx((1.5, 0, True, 180))
    assert [recent.tilt_at(time).pitch for time in (5.03, 5.1)] == pytest.approx([2.5, 3])
    assert all("no attitude" in recent.tilt_at(time) for time in (4.9, 5.2))


def test_a_replay_is_unusable_where_the_log_says_nothing(tmp_path):
    video = write_video(tmp_path / "trip.mp4", [scene(0, (192, 256)).picture] * 5, rate=2)
    (tmp_path / "log.csv").write_text("time,pitch,roll\n7,6,0\n7.5,7,0\n8.4,6,0\n8.6,99,0\n8.6,9,0")
    segment = Segmenter(camera=Camera(2, fov=90, pitch=4))
    predict(video, tmp_path / "out", segment, attitude=tmp_path / "log.csv", attitude_offset=7)
    lines = (tmp_path / "out" / "results.jsonl").read_text().splitlines()
    first, second, gap, _, past = map(json.loads, lines)
    assert [r["attitude"]["pitch"] for r in (first, second)] == [10, 11]
    assert (gap["status"], set(gap["scan"]["ranges"])) == ("unusable", {None})
    assert "no sample" in gap["problem"] and "covers 7.00 to 8.60" in past["problem"]
