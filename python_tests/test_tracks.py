"""Tracks and the steadied scan, on perfect masks of scenes with known motion."""

import copy
import json
import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from drawn import panning, save, write_video
from worlds import COLORS, World, seen, turn

from usvs_ext import Camera, predict
from usvs_ext.core.frame import Frame
from usvs_ext.navigation.lens import Lens
from usvs_ext.navigation.tracking.tracker import Tracker
from usvs_ext.runtime import loop
from usvs_ext.runtime.update import Origin

SIZE, RATE, CAMERA = (384, 512), 10, Camera(2, fov=80)
FOCAL = 256 / math.tan(math.radians(40))
SEA = World().mask(2, 80, turn(), SIZE)


def afloat(things, rotation):
    """The mask of boxes of (ahead, to port, width), a metre tall, that face the camera."""

    def pixels(points):
        ahead, port, up = rotation.T @ (np.array(points) - [0, 0, 2]).T
        return np.column_stack([255.5 - FOCAL * port / ahead, 191.5 - FOCAL * up / ahead])

    up, (y, x) = rotation[2], np.ogrid[:384, :512]
    mask = 1 + (up[0] * FOCAL - up[1] * (x - 255.5) - up[2] * (y - 191.5) > 0).astype(np.uint8)
    for ahead, port, width in things:
        side = np.array([-port, ahead]) / math.hypot(ahead, port) * width / 2
        corners = [(*([ahead, port] + s * side), z) for s, z in ((1, 0), (-1, 0), (-1, 1), (1, 1))]
        inset = np.add(
            pixels(corners), [0, -0.5]
        )  # as OpenCV fills each pixel that an edge touches
        cv2.fillConvexPoly(mask, np.rint(16 * inset).astype(np.int32), 0, shift=4)
    return mask


def crossing(seed, seconds=5):
    """A boat crosses at 10 to 40 m while ours rocks and yaws. Gives the tracks, and the truth."""
    rng = np.random.default_rng(seed)
    distance, speed = rng.uniform(10, 40), rng.uniform(1, 3)
    way = rng.choice([-1, 1]) * rng.uniform(1.7, 2.6)
    velocity = min(speed, distance / 8) * np.array([math.cos(way), math.sin(way)])
    bias, phases = rng.uniform(-0.15, 0.15, 2), rng.uniform(0, 7, 3)
    tracker, tracks = Tracker(SIZE), []
    for time in np.arange(seconds * RATE + 1) / RATE:
        pitch, roll, heading = np.array([3, 5, 6]) * np.sin(time * np.array([2, 1.4, 0.5]) + phases)
        place = [distance, 0] + velocity * (time - seconds / 2)
        mask = afloat([(*place, 2)], turn(pitch, roll, heading))
        camera = CAMERA.aboard(*(np.add([pitch, roll], bias) + rng.normal(0, 0.05, 2)))
        result = seen(mask, camera).in_sequence(tracker, time, math.radians(heading), time)
        tracks += result.tracks
    until = max(0, -(place @ velocity) / (velocity @ velocity))
    own_velocity = turn(yaw=-heading)[:2, :2] @ velocity
    return tracks, own_velocity, np.linalg.norm(place + velocity * until)


@pytest.mark.parametrize("seed", range(6))
def test_a_crossing_keeps_its_id_and_gives_its_speed_and_closest_approach(seed):
    tracks, velocity, closest = crossing(seed)
    last = tracks[-1]
    assert {track.id for track in tracks} == {1} and last.age == 5
    assert np.hypot(*last.velocity) == pytest.approx(np.hypot(*velocity), rel=0.2)
    assert np.linalg.norm(last.velocity - velocity) <= last.velocity_error
    assert last.closest_approach.distance_min <= closest <= last.closest_approach.distance_max


def follow(masks, camera=CAMERA):
    tracker = Tracker(SIZE)
    return [
        seen(m, camera).in_sequence(tracker, i / RATE, 0, i / RATE) for i, m in enumerate(masks)
    ]


def test_a_collision_course_may_come_to_nothing():
    results = follow(afloat([(30 - 0.3 * i, 6 - 0.06 * i, 2)], turn()) for i in range(40))
    approach = results[-1].tracks[0].closest_approach
    assert approach.distance_min == 0 and approach.time == pytest.approx(6.1, rel=0.2)


def test_boats_that_pass_each_other_keep_their_ids():
    masks = (afloat([(20, 6 - 0.25 * i, 2), (24, 0.25 * i - 6, 2)], turn()) for i in range(48))
    first, *_, last = (r.tracks for r in follow(masks) if r.tracks)
    assert [t.id for t in sorted(first, key=lambda t: t.box)] == [
        t.id for t in sorted(last, key=lambda t: t.box, reverse=True)
    ]


def test_without_a_heading_the_shore_gives_the_turn():
    shore = np.random.default_rng(0).integers(0, 255, 720).repeat(2)
    tracker = Tracker(SIZE)
    for i in range(40):
        heading = 0.4 * i - 8
        mask = afloat([(15, 0, 1)], turn(yaw=heading))
        mask[170:192] = 0
        bearings = heading + np.degrees(np.arctan2(255.5 - np.arange(512), FOCAL))
        image = COLORS[mask]
        image[170:192] = np.interp(2 * bearings + 180, np.arange(1440), shore)[:, None]
        image[182:186] //= 2
        result = replace(seen(mask, CAMERA.tilted(0, 0)), image=image)
        result = result.in_sequence(tracker, i / RATE, None, i / RATE)
    assert np.hypot(*result.tracks[0].velocity) < 0.15  # unallowed for, the turn gives 1.05


def test_a_boat_that_touches_the_shore_is_a_thing_and_the_shore_is_not():
    mask = World(shore=60).mask(2, 80, turn(roll=4), SIZE)
    assert follow([mask] * 5)[-1].tracks == []
    mask[190:222, 240:272] = 0
    (track,) = follow([mask] * 5)[-1].tracks
    assert (track.box[0], *track.box[2:]) == (240, 272, 222)


def ahead(results):
    return [bool(np.isfinite(r.scan.ranges[len(r.scan.ranges) // 2])) for r in results]


def with_piece(top, side):
    mask = SEA.copy()
    mask[top : top + side, 256 - side // 2 : 256 + side // 2] = 0
    return mask


def test_a_small_far_piece_waits_and_a_flicker_never_shows():
    small = with_piece(210, 4)
    assert ahead(follow([SEA, small, small, SEA, SEA])) == [False] * 5
    assert ahead(follow([SEA, *[small] * 5])) == [False] * 4 + [True] * 2
    assert ahead(follow([SEA, small, SEA, SEA, small]))[-1]


@pytest.mark.parametrize("mask", [with_piece(210, 20), with_piece(270, 4)], ids=["large", "near"])
def test_nothing_large_or_near_waits(mask):
    assert ahead(follow([SEA, mask])) == [False, True]


def test_nothing_waits_in_the_first_frame():
    assert ahead(follow([with_piece(210, 4)])) == [True]


def test_a_confirmed_thing_is_held_for_a_second():
    results = follow([with_piece(210, 4)] * 5 + [SEA] * 12)
    assert ahead(results[5:]) == [True] * 9 + ahead(results[14:15]) + [False] * 2
    assert [(t.id, t.seen) for t in results[8].tracks] == [(1, False)]


def test_videos_have_tracks_of_their_own_and_pictures_none(tmp_path, segment):
    frames = panning(8, (192, 256))
    for name in ("a.mp4", "b.mp4"):
        write_video(tmp_path / name, frames)
    save(tmp_path / "c.png", frames[0])
    predict(tmp_path, tmp_path / "out", segment, masks=False)
    lines = (tmp_path / "out" / "results.jsonl").read_text().splitlines()
    tracks = [json.loads(line)["tracks"] for line in lines]
    assert tracks[:8] == tracks[8:16] and tracks[7] and (tracks[0], tracks[16]) == ([], None)
    assert {track["age"] for track in tracks[7]} >= {0.7}


def test_a_piece_that_jumps_out_of_reach_waits_no_longer():
    masks = [np.roll(with_piece(210, 4), 60 * i - 180, 1) for i in range(7)]
    shown = ["obstacle" in r.scan.ended_by for r in follow([SEA, *masks])]
    assert shown == [False] * 4 + [True] * 4


def test_a_track_whose_waterline_is_hidden_may_be_at_any_nearer_range():
    mask = with_piece(210, 20)
    assert follow([mask] * 5)[-1].tracks[0].range_min > 5
    mask[230:260, 200:300] = 255
    assert follow([mask] * 5)[-1].tracks[0].range_min == 0


def test_a_lost_frame_of_another_shape_than_the_calibrations_does_not_end_a_live_run(segment):
    lens = Lens((100, 100), (63.5, 47.5), (96, 128))
    calibrated, origin = copy.copy(segment), Origin("bow", is_live=True)
    calibrated.camera = Camera(2, calibration=lens)
    whole, lost = panning(1, (96, 128))[0], np.zeros((96, 200, 3), np.uint8)
    frames = Frame(lambda: whole), Frame(lambda: lost, problem="lost"), Frame(lambda: whole)
    updates = loop.follow(((origin, frame) for frame in frames), calibrated)
    assert [update.status for update in updates] == ["ok", "unusable", "ok"]
