"""Where each beam ends and why, in scenes of known geometry."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from worlds import World, seen, turn

from usvs_ext import Camera

SIZE = 192, 256


def bearings_of(scan):
    return scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges))


def ahead(scan):
    return int(np.abs(bearings_of(scan)).argmin())


def bow():
    y, x = np.indices(SIZE)
    return (y > 150 + 0.5 * np.abs(x - 128)).astype(np.uint8)


@settings(max_examples=150)
@given(st.integers(0, 10**6))
def test_no_beam_is_longer_than_the_truth(seed):
    rng = np.random.default_rng(seed)
    height, fov, tolerance = rng.uniform(0.4, 4), rng.uniform(50, 120), rng.choice([0.5, 2, 4])
    pitch, roll, way = rng.uniform(-8, 30), rng.uniform(-20, 20), rng.uniform(0, math.tau)
    ranges, bearings = height * np.exp(rng.uniform(0.5, 4, 8)), rng.uniform(-1.1, 1.1, 8)
    piles = zip(ranges * np.cos(bearings), ranges * np.sin(bearings), ranges / 40, strict=True)
    world = World(tuple(piles), rng.choice([np.inf, 15 * height, 80 * height]))
    off = tolerance * rng.choice([1, rng.random()])
    truth = turn(pitch + off * math.cos(way), roll + off * math.sin(way))
    camera = Camera(height, fov=fov, pitch=pitch, roll=roll, tolerance=tolerance)
    result = seen(world.mask(height, fov, truth), camera, bow() if seed % 2 else None)
    scan, reach = result.scan, world.reach(bearings_of(result.scan))
    in_view = reach >= scan.seen_from
    assert not (scan.ranges.clip(max=scan.range_max) > reach)[in_view].any()
    assert result.attitude.problem is None


@pytest.mark.parametrize("hull", [None, bow()], ids=["the frame's edge", "a hull"])
def test_a_quay_that_reaches_the_boat_is_too_close_to_measure(hull):
    scan = seen(World(shore=1).mask(2, 90, turn(5)), Camera(2, fov=90, pitch=5), hull).scan
    assert (scan.ranges[ahead(scan)], scan.ended_by[ahead(scan)]) == (0, "obstacle")
    assert not (scan.ranges > 0).any()
    assert scan.to_laser_scan()["ranges"][ahead(scan)] == scan.range_min > 0


def test_a_quay_at_the_bow_is_too_close_though_there_is_water_beside_it():
    mask = World().mask(2, 90, turn(5))
    mask[100:, 100:156] = 0
    scan = seen(mask, Camera(2, fov=90, pitch=5), bow()).scan
    assert (scan.ranges[ahead(scan)], scan.ranges[ahead(scan) + 50]) == (0, np.inf)


def test_a_beam_that_leaves_the_frame_is_not_a_hit():
    scan = seen(World().mask(2, 90, turn(25)), Camera(2, fov=90, pitch=25)).scan
    assert set(scan.ended_by) - {None} == {"range", "view"}
    sent = np.array(scan.to_laser_scan()["ranges"])
    assert not np.isfinite(sent).any()
    assert np.array_equal(np.isinf(sent), np.isinf(scan.ranges))


def test_the_laser_scan_keeps_its_hits_inside_its_limits():
    world = World(((9, 0, 0.5), (1.5, 1, 0.4)))
    scan = seen(world.mask(2, 90, turn(5)), Camera(2, fov=90, pitch=5)).scan
    sent = scan.to_laser_scan()
    hits = np.float32(sent["ranges"])[np.array(scan.ended_by) == "obstacle"]
    assert (hits >= np.float32(sent["range_min"])).all() and (hits < sent["range_max"]).all()
    assert 7.5 < sent["ranges"][ahead(scan)] <= 8.5


@pytest.mark.parametrize(("rows", "ending"), [(1, "range"), (6, "range"), (14, "view")])
def test_a_thin_rail_does_not_end_a_beam(rows, ending):
    hull = np.zeros(SIZE, np.uint8)
    hull[130 : 130 + rows] = 1
    result = seen(World().mask(2, 90, turn(5)), Camera(2, fov=90, pitch=5), hull)
    assert result.scan.ended_by[ahead(result.scan)] == ending
    assert result.navigable[100].all() == (ending == "range")
    assert not result.navigable[130].any()


def test_an_obstacle_whose_foot_is_behind_a_rail_is_put_at_its_near_side():
    mask, hull = World(((8.5, 0, 0.5),)).mask(2, 90, turn()), np.zeros(SIZE, np.uint8)
    hull[124:130] = 1
    scan = seen(mask, Camera(2, fov=90), hull).scan
    assert scan.ended_by[ahead(scan)] == "obstacle" and 6 < scan.ranges[ahead(scan)] <= 8


def test_a_thin_post_on_the_boat_hides_its_whole_beam():
    hull = np.zeros(SIZE, np.uint8)
    hull[:, 126:130] = 1
    scan = seen(World().mask(2, 90, turn()), Camera(2, fov=90), hull).scan
    assert (math.isnan(scan.ranges[ahead(scan)]), scan.ended_by[ahead(scan)]) == (True, None)


@pytest.mark.parametrize(("rows", "ending"), [(np.s_[120:122], "view"), (np.s_[170:], None)])
def test_no_beam_goes_through_a_blind_patch(rows, ending):
    mask = World().mask(2, 90, turn())
    mask[rows, 100:156] = 255
    scan = seen(mask, Camera(2, fov=90)).scan
    assert scan.ended_by[ahead(scan)] == ending and not scan.ranges[ahead(scan)] > 10


def test_a_camera_that_sees_straight_down_has_free_water():
    scan = seen(World().mask(5, 100, turn(60)), Camera(5, fov=100, pitch=60, tolerance=0)).scan
    assert scan.seen_from[ahead(scan)] < 0.2 and 12 < scan.ranges[ahead(scan)] < 15.4


@given(st.floats(-170, 170), st.floats(-6, 6), st.floats(-10, 10))
def test_a_mounted_camera_places_a_pile_in_the_boats_frame(yaw, pitch, roll):
    mount = Camera(2, fov=90, pitch=10, roll=2, yaw=yaw, position=(1.5, -0.5))
    boat, way = turn(pitch, roll), np.radians(yaw + 10)
    *place, height = boat @ [1.5, -0.5, 2]
    out = 7 * np.array([math.cos(way), math.sin(way)])
    mask = World(((*out, 0.1),)).mask(height, 90, boat @ turn(10, 2, yaw), (384, 512))
    result = seen(mask, mount.aboard(pitch, roll))
    assert result.obstacles[0].position == pytest.approx(place + out * 6.9 / 7, abs=0.2)
    hits = bearings_of(result.scan)[np.array(result.scan.ended_by) == "obstacle"]
    assert math.remainder(hits.mean() - way, math.tau) == pytest.approx(0, abs=0.01)


def test_an_obstacle_behind_a_tall_bow_is_a_hit_where_it_shows():
    mask, hull = World().mask(1, 70, turn()), np.zeros(SIZE, np.uint8)
    mask[75:112, 112:144], hull[112:, 95:161] = 0, 1
    scan = seen(mask, Camera(1, fov=70), hull).scan
    shown_at = 128 / math.tan(math.radians(35)) / (112 - 96)
    assert scan.ended_by[ahead(scan)] == "obstacle"
    assert 0.6 * shown_at < scan.ranges[ahead(scan)] < shown_at < scan.seen_from[ahead(scan)]
