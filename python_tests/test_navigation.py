"""Navigation outputs, on masks worked out on paper and on scenes drawn with known geometry."""

import json
import math

import cv2
import numpy as np
import pytest
from drawn import save, scene
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import measure

from usvs_ext import Camera, InputError, Result, Segmenter
from usvs_ext.core.model_info import MARITIME_CLASSES, ClassInfo
from usvs_ext.navigation.calibration import read_calibration
from usvs_ext.navigation.hull import Hull
from usvs_ext.navigation.lens import Lens

HEIGHT, WIDTH = 480, 640
PINHOLE = Lens((320, 320), (319.5, 239.5), (HEIGHT, WIDTH))
BARREL = Lens((400, 410), (330, 232), (HEIGHT, WIDTH), (-0.28, 0.09, 0.001, -0.002, 0))
FISHEYE = Lens((290, 290), (318, 243), (HEIGHT, WIDTH), (-0.02, 0.01, 0, 0), True)


def result_of(rows, classes=MARITIME_CLASSES, camera=None):
    """From a mask, or from rows of # obstacle, ~ water, . sky, B boat and H hull mask."""
    if isinstance(rows, str):
        ids = {"#": 0, "~": 1, ".": 2, "B": 3, "H": 255}
        rows = np.array([[ids[c] for c in row] for row in rows.split()], np.uint8)
    hull = (rows == 255).view(np.uint8) if (rows == 255).any() else None
    return Result(np.zeros((*rows.shape, 3), np.uint8), rows, classes, hull=hull, camera=camera)


def project(camera, points):
    """Points (ahead, to port, up from the water) as pixels, by OpenCV alone."""
    lens, (ahead, port, up) = camera.calibration, np.array(points, float).T
    nod, turn = (
        cv2.Rodrigues(np.radians(axis))[0]
        for axis in ([camera.pitch, 0.0, 0.0], [0.0, 0.0, -camera.roll])
    )
    seen = (turn @ nod @ [-port, camera.height - up, ahead]).T.copy()
    matrix = np.column_stack([np.diag([*lens.focal, 0])[:, :2], [*lens.centre, 1.0]])
    model = cv2.fisheye if lens.fisheye else cv2
    still, distortion = np.zeros(3), np.array(lens.distortion, float)
    return model.projectPoints(seen[:, None], still, still, matrix, distortion)[0][:, 0]


def draw(camera, posts=()):
    """Water out to the horizon, and posts of (bearing in degrees, range, width)."""

    def fill(points, label):
        cv2.fillPoly(mask, [np.rint(16 * project(camera, points)).astype(np.int32)], label, shift=4)

    widest = 80 if camera.calibration.fisheye else 52
    mask, turn = np.ones((HEIGHT, WIDTH), np.uint8), np.radians(np.linspace(-widest, widest, 60))
    horizon = project(camera, 1e7 * np.column_stack([np.cos(turn), np.sin(turn), 0 * turn]))[::-1]
    mask[np.arange(HEIGHT)[:, None] < np.interp(np.arange(WIDTH), *horizon.T)] = 2
    for degrees, distance, width in posts:
        out = np.array([math.cos(math.radians(degrees)), math.sin(math.radians(degrees))])
        left, right = (
            distance * out + s * width / 2 * np.array([-out[1], out[0]]) for s in (1, -1)
        )
        fill([(*left, 0), (*right, 0), (*right, 0.8), (*left, 0.8)], 0)
    return mask


def beam(scan, degrees):
    return round((math.radians(degrees) - scan.angle_min) / scan.angle_increment)


def test_worked_example():
    result = result_of("#...## ..~~## ~~~~~~ ##~#~~ ~#~#~#")
    record = json.loads(json.dumps(result.to_dict()))
    assert record["water_edge"] == [4, 5, 1, 5, 2, 5]
    assert [(o["box"], o["area"], o["waterline"]) for o in record["obstacles"]] == [
        ([4, 0, 6, 2], 4, [5, 1]),
        ([0, 3, 2, 5], 3, [1, 4]),
        ([3, 3, 4, 5], 2, [3, 4]),
        ([0, 0, 1, 1], 1, None),
        ([5, 4, 6, 5], 1, [5, 4]),
    ]
    assert record["shares"] == pytest.approx(
        {"obstacle": 11 / 30, "water": 14 / 30, "sky": 5 / 30}, abs=1e-6
    )


@given(st.integers(0, 999), st.integers(1, 30), st.integers(1, 30))
def test_pieces_are_scikit_images(seed, height, width):
    rng = np.random.default_rng(seed)
    mask = rng.integers(0, 3, (height, width), np.uint8)
    scores = rng.standard_normal((3, height, width), np.float32)
    result = Result(np.zeros((height, width, 3), np.uint8), mask, MARITIME_CLASSES, scores=scores)
    regions = measure.regionprops(measure.label(mask == 0), result.chances[0])
    expected = [
        (r.bbox[1::-1] + r.bbox[:1:-1], r.area, round(float(r.intensity_max), 3)) for r in regions
    ]
    assert sorted((o.box, o.area, o.confidence) for o in result.obstacles) == sorted(expected)


def test_water_behind_a_breakwater_is_not_navigable():
    result = result_of("~~~~ #### ~~#~ ~~##")
    assert result.navigable.astype(int).tolist() == [[0] * 4, [0] * 4, [1, 1, 0, 0], [1, 1, 0, 0]]


def test_a_buoy_that_touches_the_shore_shows_in_the_edge():
    assert result_of("##### ~~#~~ ~~#~~ ~~~~~").water_edge.tolist() == [1, 1, 3, 1, 1]


@pytest.mark.parametrize("boat", "HB")
def test_water_starts_at_the_hull(boat):
    classes = (*MARITIME_CLASSES, ClassInfo("self", (9, 9, 9), "own vessel"))
    result = result_of("#### ~~~~ ~H#~ HHHH".replace("H", boat), classes)
    assert result.water_edge.tolist() == [1, 1, 4, 1]
    assert (result.navigable.sum(), len(result.obstacles)) == (6, 2)


def test_a_mast_does_not_join_the_boat_to_far_water():
    mask = np.ones((40, 100), np.uint8)
    mask[15:20], mask[10:, 50:52] = 0, 255
    result = result_of(mask)
    assert result.navigable[20:, :50].all() and not result.navigable[:20].any()
    assert result.water_edge[49:53].tolist() == [20, 40, 40, 20]


@pytest.mark.parametrize("lens", [PINHOLE, BARREL, FISHEYE], ids=["pinhole", "barrel", "fisheye"])
@given(st.floats(-25, 25), st.floats(8, 40), st.floats(-4, 12), st.floats(-12, 12))
def test_a_post_is_placed_where_it_was_drawn(lens, degrees, distance, pitch, roll):
    camera = Camera(2.5, calibration=lens, pitch=pitch, roll=roll, tolerance=0.5)
    result = result_of(draw(camera, [(degrees, distance, 0.15)]), camera=camera)
    (post,), scan = result.obstacles, result.scan
    assert math.degrees(post.bearing) == pytest.approx(degrees, abs=0.8)
    assert post.range_min <= distance <= post.range_max
    assert post.range == pytest.approx(distance, rel=0.08)
    assert 0.75 * distance < scan.ranges[beam(scan, degrees)] <= distance
    assert scan.ranges[[beam(scan, degrees + 5), beam(scan, degrees - 5)]].tolist() == [np.inf] * 2


def test_signs_on_paper():
    # A level 90° camera 2 m up: 32 px below the centre is 20 m ahead, and 160 px left 10 m to port.
    mask = np.ones((HEIGHT, WIDTH), np.uint8)
    mask[:256], mask[265:272, 159] = 2, 0
    (post,) = result_of(mask, camera=Camera(2, fov=90, tolerance=0.5)).obstacles
    assert (post.bearing, post.range) == pytest.approx((math.atan(0.5), math.hypot(10, 20)), 0.005)
    # Looking down brings it nearer. With the right side down, the left of the frame looks higher.
    down, rolled = (
        result_of(mask, camera=Camera(2, fov=90, tolerance=0.5, **tilt)).obstacles[0]
        for tilt in ({"pitch": 3}, {"roll": 3})
    )
    assert down.range < post.range < rolled.range


@given(st.integers(0, WIDTH - 1), st.integers(260, HEIGHT - 1))
def test_the_scan_never_steps_over_one_pixel(x, y):
    camera = Camera(2, calibration=PINHOLE, tolerance=0.5)
    mask = draw(camera)
    mask[y, x] = 0
    result = result_of(mask, camera=camera)
    own = np.clip(
        beam(result.scan, math.degrees(result.obstacles[0].bearing)), 0, len(result.scan.ranges) - 1
    )
    distance = 2 * math.hypot(320, x - 319.5) / (y - 239.5)
    assert result.scan.ranges[own] <= distance and result.scan.ended_by[own] == "obstacle"


def test_near_the_horizon_there_are_only_bounds():
    camera = Camera(2, calibration=PINHOLE, tolerance=0.5)
    result = result_of(draw(camera, [(0, 900, 60)]), camera=camera)
    (ship,) = json.loads(json.dumps(result.to_dict(), allow_nan=False))["obstacles"]
    assert (ship["range"], ship["range_max"], 80 < ship["range_min"] < 900) == (None, None, True)


def test_an_obstacle_cut_by_the_frame_may_be_nearer():
    (piece,) = result_of("~~~~ ~~~~ ~#~~", camera=Camera(2, fov=60, pitch=45)).obstacles
    assert (piece.range_min, piece.range) == (0, None)


def test_what_the_hull_hides_is_never_free():
    camera = Camera(2, calibration=PINHOLE, tolerance=0.5)
    mask = draw(camera)
    mask[:, :120] = mask[420:] = mask[256:281, 400:] = 255  # a cabin side, the bow, and a boom
    result = result_of(mask, camera=camera)
    scan, record = result.scan, json.loads(json.dumps(result.to_dict(), allow_nan=False))["scan"]
    assert np.isnan(scan.ranges[beam(scan, 33) :]).all() and record["ranges"][-1] is None
    assert (scan.ranges[beam(scan, 0)], record["ranges"][beam(scan, 0)]) == (np.inf, scan.range_max)
    hidden_to = 2 / math.tan(math.atan(180 / 320) - math.radians(camera.tolerance))
    assert hidden_to <= scan.seen_from[beam(scan, 0)] < 1.04 * hidden_to
    assert 14 < scan.ranges[beam(scan, -20)] < 2 * 320 / 40.5 / math.cos(math.radians(20))
    assert scan.angle_max == pytest.approx(
        scan.angle_min + (len(scan.ranges) - 1) * scan.angle_increment
    )


@pytest.mark.parametrize(("pitch", "most"), [(60, 5), (-60, 0)])
def test_what_is_out_of_view_is_never_free(pitch, most):
    mask = np.full((HEIGHT, WIDTH), 1 if pitch > 0 else 2, np.uint8)
    result = result_of(mask, camera=Camera(2, fov=60, pitch=pitch))
    assert not (result.scan.ranges > most).any()
    json.dumps(result.to_dict(), allow_nan=False)


def test_an_unusable_frame_is_unknown_all_round(segment):
    record = segment(np.zeros((96, 128, 3), np.uint8), Camera(2, fov=90)).to_dict()
    assert (set(record["scan"]["ranges"]), record["navigable_share"]) == ({None}, 0)


def test_a_lit_hull_does_not_make_a_black_view_usable():
    frame, hull = np.zeros((192, 256, 3), np.uint8), np.zeros((192, 256), bool)
    frame[130:], hull[130:] = scene(0, (192, 256)).picture[60:122], True
    assert Segmenter(hull=hull)(frame).problem == "the frame is black"


def test_what_is_under_the_hull_mask_sways_nothing():
    hull, picture = np.zeros((192, 256), bool), scene(0, (192, 256)).picture
    hull[140:146] = hull[170:, 60:200] = True
    segment = Segmenter(hull=hull)
    masks = [segment(np.where(hull[..., None], np.uint8(x), picture)).mask for x in (0, 255)]
    assert np.array_equal(*masks)


def hull_files(hull):
    clear = np.dstack([0 * hull] * 3 + [255 * hull])
    yield from (("ones.png", hull), ("white.jpg", 255 * hull), ("clear.png", clear))
    yield "red.png", np.dstack([200 * hull, 0 * hull, 0 * hull])
    yield "bits.png", Image.fromarray(hull > 0)


def test_hull_masks_as_people_save_them(tmp_path):
    hull = np.zeros((48, 64), np.uint8)
    hull[32:, 16:48] = 1
    for name, pixels in hull_files(hull):
        save(tmp_path / name, pixels)
        assert np.array_equal(Hull(tmp_path / name).at(96, 128), hull.repeat(2, 0).repeat(2, 1))
    for wrong, words in [
        (1 - hull, "most of"),
        (0 * hull, "no hull"),
        (scene(0).picture, "no pic"),
    ]:
        with pytest.raises(InputError, match=words):
            Hull(wrong)
    with pytest.raises(InputError, match="64x48, is not the shape of a 48x64"):
        Hull(hull).at(64, 48)


MATRIX = [400.0, 0, 330, 0, 410, 232, 0, 0, 1]
ROS = f"""image_width: 640
image_height: 480
camera_name: bow
camera_matrix: {{rows: 3, cols: 3, data: {MATRIX}}}
distortion_model: plumb_bob
distortion_coefficients: {{rows: 1, cols: 5, data: [-0.28, 9e-2, 0.001, -0.002, 0]}}
"""
ECHOED = f"height: 480\nwidth: 640\nd: {list(BARREL.distortion)}\nk: {MATRIX}\n---\n"


@pytest.mark.parametrize("text", [ROS, "\ufeff" + ROS.replace("\n", "\r\n"), ECHOED])
def test_ros_calibrations(tmp_path, text):
    (tmp_path / "c.yaml").write_text(text)
    assert read_calibration(tmp_path / "c.yaml") == BARREL


OTHER_TOOLS = {
    "another key": ROS.replace("distortion_coefficients", "distortion_coeffs"),
    "MATLAB": ROS.replace(str(MATRIX), "[400, 0, 0, 0, 410, 0, 331, 233, 1]"),
    "Kalibr": "cam0:\n  camera_model: pinhole\n  intrinsics: [400, 410, 330, 232]\n"
    f"  distortion_model: radtan\n  distortion_coeffs: {list(BARREL.distortion)}\n"
    "  resolution: [640, 480]\n",
}


@pytest.mark.parametrize("tool", OTHER_TOOLS)
def test_other_tools_calibrations(tmp_path, tool):
    (tmp_path / "c.yaml").write_text(OTHER_TOOLS[tool])
    assert read_calibration(tmp_path / "c.yaml") == BARREL


def test_a_fisheye_sees_behind_itself():
    lens = Lens((400, 400), (639.5, 359.5), (720, 1280), (-0.02, 0, 0, 0), True)
    angle, view = math.radians(96), Camera(2, calibration=lens).view(720, 1280)
    pixel = np.array([[639.5 + 400 * (angle - 0.02 * angle**3), 359.5]])
    assert np.ravel(view.angles(pixel)) == pytest.approx([-angle, 0], abs=1e-4)
    assert view.pixels(np.array([-angle]), np.zeros(1)) == pytest.approx(pixel, abs=0.01)


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
def test_opencv_calibrations(tmp_path, suffix):
    file = cv2.FileStorage(str(tmp_path / f"c.{suffix}"), cv2.FILE_STORAGE_WRITE)
    file.write("image_width", 640)
    file.writeComment("the bow's: from a board")
    file.write("image_height", 480)
    file.writeComment("pixels", True)
    file.write("camera_matrix", np.reshape(MATRIX, (3, 3)))
    file.write("distortion_coefficients", np.array([BARREL.distortion]))
    file.release()
    assert read_calibration(tmp_path / f"c.{suffix}") == BARREL


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no camera_matrix"),
        (ROS.replace("image_width", "wide"), "add the image_width"),
        ("<a", "not a camera calibration"),
        (ROS.replace("plumb_bob", "omni"), "omni"),
        (ROS.replace("400.0", "0"), "above 0"),
        (ROS.replace("plumb_bob", "equidistant"), "5 distortion"),
        (ROS.replace("distortion_coefficients", "RadialDistortion"), "don't read radialdist"),
        (ROS.replace("0, 0, 1]", "0, 3, 1]"), "0, 0, 1"),
        (OTHER_TOOLS["Kalibr"] + "cam1: {}", "cam0, cam1"),
    ],
)
def test_a_wrong_calibration_is_named(tmp_path, text, words):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match=words):
        Camera(2, calibration=tmp_path / "c.yaml")


def test_a_calibration_follows_the_frames_scale_but_not_another_shape():
    assert PINHOLE.at(240, 320) == Lens((160, 160), (159.5, 119.5), (240, 320))
    with pytest.raises(InputError, match="for 640x480 frames, not 1920x1080"):
        PINHOLE.at(1080, 1920)


def test_records_with_ranges_go_to_stdout(tmp_path, usvs):
    drawn = scene(0, (384, 512))
    hull = np.zeros((384, 512), np.uint8)
    hull[360:] = 255
    save(tmp_path / "a.png", drawn.picture)
    save(tmp_path / "hull.png", hull)
    options = ["--camera-height", 2, "--fov", 80, "--pitch", 5, "--hull", tmp_path / "hull.png"]
    status, text, _ = usvs("predict", tmp_path / "a.png", "--out", "-", *options)
    record = json.loads(text)
    assert (status, record["mask"], sum(record["shares"].values())) == (
        0,
        None,
        pytest.approx(360 / 384, 1e-4),
    )
    assert sum(bool(o["range"]) and o["confidence"] > 0.5 for o in record["obstacles"]) >= 3
    assert (
        "needs --camera-height" in usvs("predict", tmp_path / "a.png", "--out", "-", "--fov", 80)[2]
    )


@pytest.mark.parametrize("rocked", [-1.9, 1.9])
def test_by_default_the_bounds_hold_while_the_boat_rocks(rocked):
    mask = draw(Camera(2, calibration=PINHOLE, pitch=rocked), [(0, 15, 1)])
    fixed = Camera(2, calibration=PINHOLE)
    (post,) = result_of(mask, camera=fixed).obstacles
    (measured,) = result_of(mask, camera=fixed.tilted(rocked, 0)).obstacles
    assert post.range_min < 15 < post.range_max
    assert 13 < measured.range_min < 15 < measured.range_max < 17


def test_four_coefficients_need_their_model(tmp_path):
    text = "width: 640\nheight: 480\nK: [320, 0, 319, 0, 320, 239, 0, 0, 1]\nD: [0.1, 0, 0, 0]\n"
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match="fisheye"):
        read_calibration(tmp_path / "c.yaml")
    (tmp_path / "c.yaml").write_text(text + "distortion_model: plumb_bob")
    assert not read_calibration(tmp_path / "c.yaml").fisheye
