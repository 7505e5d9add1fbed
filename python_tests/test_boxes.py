"""The box tools' exports, and labels as other tools leave them."""

import base64
import io
import json

import numpy as np
import pytest
from drawn import BOX_EXPORTS, save, scene, write_labelme, write_pairs
from PIL import Image

from usvs_ext import InputError
from usvs_ext.core.model_info import MARITIME_CLASSES
from usvs_ext.data.dataset import open_dataset
from usvs_ext.data.formats.labelme import draw_shapes
from usvs_ext.evaluation.boxes import BoxScores
from usvs_ext.evaluation.evaluate import evaluate
from usvs_ext.preparing.convert import convert

WATER = ("water", "rectangle", [[0, 32], [95, 63]])
SKY = ("sky", "rectangle", [[0, 0], [95, 19]])
BUOY = ("buoy", "rectangle", [[20, 40], [24, 50]])


def read(data):
    dataset = open_dataset(data)
    return dataset.labels, dataset.require_whole(dataset.samples, lambda sample: sample)


def role_at(labels, sample, row, column):
    value = sample.mask[row, column]
    return None if value == 255 else labels.classes[value].role


def write_coco(folder, shapes, **image):
    save(folder / "a.jpg", scene(0).picture)
    document = {
        "images": [{"id": 7, "file_name": "a.jpg", "width": 96, "height": 64} | image],
        "categories": [{"id": i, "name": name} for i, (name, _) in enumerate(shapes)],
        "annotations": [
            {"image_id": 7, "category_id": i, "bbox": [20, 40, 6, 10], "segmentation": shape}
            for i, (_, shape) in enumerate(shapes)
        ],
    }
    (folder / "result.json").write_text(json.dumps(document))


@pytest.mark.parametrize("saved", [str, lambda t: "\ufeff" + t.replace("\n", "\r\n")])
@pytest.mark.parametrize("form", BOX_EXPORTS)
def test_every_export_gives_the_same_box(tmp_path, form, saved):
    picture, name, text = BOX_EXPORTS[form]
    save(tmp_path / picture, scene(0).picture)
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_bytes(saved(text).encode())
    labels, [sample] = read(tmp_path)
    assert labels.of_objects
    np.testing.assert_allclose(sample.boxes, [[24, 40, 36, 48]], atol=1e-3)


def test_an_empty_yolo_file_is_an_empty_sea_and_a_missing_one_is_no_label(tmp_path):
    for name in "abc":
        save(tmp_path / f"{name}.jpg", scene(0).picture)
    (tmp_path / "a.txt").write_text("0 0.5 0.5 0.1 0.1\n")
    (tmp_path / "b.txt").write_text("")
    (tmp_path / "notes.json").write_text('{"categories": []}')  # Label Studio's, and no COCO file
    assert [len(sample.boxes) for sample in read(tmp_path)[1]] == [1, 0]
    (tmp_path / "b.txt").write_text("0 48 32 10 6\n")
    (tmp_path / "c.txt").write_text("\nbuoy 0.5 0.5 0.1 0.1\n")
    with pytest.raises(InputError, match=r"b\.txt: line 1.*from 0 to 1\n.*c\.txt: line 2"):
        read(tmp_path)


@pytest.mark.parametrize("layout", ["images/{}/a.jpg", "obj_{}_data/a.jpg"])
def test_cvats_subsets_are_the_splits(tmp_path, layout):
    (tmp_path / "annotations").mkdir()
    for subset in ("Train", "Validation"):
        picture = tmp_path / layout.format(subset)
        save(picture, scene(0).picture)
        if layout.startswith("obj"):
            picture.with_suffix(".txt").write_text(BOX_EXPORTS["yolo"][2])
        else:
            (tmp_path / f"annotations/instances_{subset}.json").write_text(BOX_EXPORTS["coco"][2])
    splits = open_dataset(tmp_path).splits
    assert list(splits) == ["train", "val"] and "Validation" in splits["val"][0].picture


@pytest.mark.parametrize(
    ("form", "name", "text", "words"),
    [
        ("yolo", "train/labels/b.txt", "", "picture is missing"),
        ("yolo", "train/labels/a.txt", "0 1.4 1.4 .1 .1", "outside the picture"),
        ("yolo", "valid/images/b.jpg", "", "no labels"),
        ("coco", "annotations/instances_b.json", '{"info": {', "not a whole COCO"),
        ("mot", "img1/000003.jpg", "", "numbered 2 is missing"),
    ],
)
def test_no_label_is_dropped_in_silence(tmp_path, form, name, text, words):
    picture, *label = BOX_EXPORTS[form]
    save(tmp_path / picture, scene(0).picture)
    for path, content in (label, (name, text)):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(content)
    with pytest.raises(InputError, match=words):
        read(tmp_path)


def test_cocos_packed_runs(tmp_path):
    packed = {"size": [64, 96], "counts": "XY1:f1000004H40dZ4"}  # by pycocotools
    write_coco(tmp_path, [("buoy", packed)])
    expected = np.zeros((64, 96), bool)
    expected[40:50, 20:24] = expected[44:46, 24:26] = True
    assert np.array_equal(read(tmp_path)[1][0].mask == 0, expected)


def test_polygons_with_water_are_a_mask_with_its_obstacles_on_top(tmp_path):
    buoy, water = [[20, 40, 26, 40, 26, 50, 20, 50]], [[0, 32, 96, 32, 96, 64, 0, 64]]
    write_coco(tmp_path, [("buoy", buoy), ("water", water)])
    labels, [sample] = read(tmp_path)
    roles = [role_at(labels, sample, *place) for place in ((45, 22), (45, 60), (5, 5))]
    assert (sample.boxes, roles) == (None, ["obstacle", "water", "obstacle"])


def test_boxes_of_a_picture_of_another_size_are_refused(tmp_path):
    write_coco(tmp_path, [("buoy", [])], width=640, height=640)
    with pytest.raises(InputError, match="drawn on 640x640"):
        read(tmp_path)


def test_boxes_are_scored_and_never_turned_into_masks(tmp_path, usvs):
    write_coco(tmp_path / "set", [("buoy", [])])
    assert evaluate(tmp_path / "set")["scores"]["after_recoloring"]["boxes"]["total"] == 1
    assert "boxes found" in usvs("evaluate", tmp_path / "set", "--out", tmp_path / "report")[1]
    assert Image.open(tmp_path / "report" / "worst.png").width > 300
    with pytest.raises(InputError, match="only obstacles"):
        convert(tmp_path / "set", tmp_path / "out")


def test_box_scores_worked_example():
    mask = np.ones((40, 60), np.uint8)
    mask[:8], mask[8:10] = 2, 0  # sky and a shore
    mask[24:30, 10:13] = 0  # half of the first box's foot
    mask[20:24, 30:36] = 0  # only the second's top, which would put it too far away
    mask[30:32, 50:52] = 0  # false
    mask[38:, 20:24] = 0  # cut by the frame, so it may be a shore or the bow
    scores = BoxScores(MARITIME_CLASSES)
    assert scores.add(np.array([[10.0, 20, 16, 30], [30, 20, 36, 30]]), mask) == 1
    assert scores.to_dict() == {"boxes": {"found": 1, "total": 2}, "false_pieces": 1}


def test_a_buoy_that_the_water_was_drawn_over_is_kept(tmp_path):
    write_labelme(tmp_path / "a.json", [BUOY, WATER])
    labels, [sample] = read(tmp_path)
    assert role_at(labels, sample, 45, 22) == "obstacle"


@pytest.mark.parametrize("other", [[WATER, SKY], [WATER, SKY, BUOY]])
def test_one_labelme_file_never_changes_anothers_unpainted_shore(tmp_path, other):
    write_labelme(tmp_path / "a.json", [WATER, SKY], imageHeight="64", imageWidth="96")
    write_labelme(tmp_path / "b.json", other)
    labels, samples = read(tmp_path)
    assert [role_at(labels, sample, 25, 50) for sample in samples] == ["obstacle"] * 2


def test_a_sliver_between_sea_and_sky_is_no_shore(tmp_path):
    write_labelme(tmp_path / "a.json", [WATER, ("sky", "rectangle", [[0, 0], [95, 29]])])
    labels, [sample] = read(tmp_path)
    assert role_at(labels, sample, 31, 50) is None


def test_a_mask_shapes_origin_is_rounded_and_a_line_strips_joint_is_round():
    stencil = io.BytesIO()
    Image.new("1", (2, 2), 1).save(stencil, "PNG")
    shapes = [
        {"shape_type": "mask", "points": [[2.6, 1.4], [3.6, 2.4]]}
        | {"label": "a", "mask": base64.b64encode(stencil.getvalue())},
        {"label": "b", "shape_type": "linestrip", "points": [[10, 30], [40, 30], [40, 60]]},
    ]
    mask = draw_shapes(shapes, (64, 96), {"a": 1, "b": 2}, 0)
    assert np.argwhere(mask == 1).tolist() == [[1, 3], [1, 4], [2, 3], [2, 4]]
    assert mask[28, 42] == 2


def test_cvats_masks_have_their_own_classes(tmp_path):
    colors = np.array([[0, 0, 0], [0, 90, 200], [120, 120, 255]], np.uint8)
    write_pairs(tmp_path, "a", "JPEGImages/{}.jpg", "SegmentationClass/{}.png", colors.__getitem__)
    (tmp_path / "ImageSets" / "Segmentation").mkdir(parents=True)
    (tmp_path / "labelmap.txt").write_text(
        "# label:color_rgb:parts:actions\nbackground:0,0,0::\nwater:0,90,200::\nsky:120,120,255::\n"
    )
    labels, [sample] = read(tmp_path)
    assert [c.role for c in labels.classes] == ["obstacle", "water", "sky"]
    assert np.array_equal(sample.mask, scene(0).mask)


def test_roboflows_masks(tmp_path):
    for split in ("train", "valid"):
        write_pairs(tmp_path / split, ["a_jpg.rf.0a"], "{}.jpg", "{}_mask.png")
        (tmp_path / split / "_classes.csv").write_text(
            "Pixel Value, Class\n0, background\n1, water\n2, sky\n"
        )
    labels, samples = read(tmp_path)
    assert [c.name for c in labels.classes] == ["background", "water", "sky"]
    assert all(np.array_equal(sample.mask, scene(0).mask) for sample in samples)


def test_predictions_in_the_colours_of_lars(tmp_path):
    colors = np.array([[247, 195, 37], [41, 167, 224], [90, 75, 164]], np.uint8)
    write_pairs(tmp_path / "set", "a")
    save(tmp_path / "theirs" / "a.png", colors[scene(0).mask])
    report = evaluate(
        tmp_path / "set", predictions=tmp_path / "theirs", classes="obstacle,water,sky"
    )
    assert report["scores"]["predictions"]["miou"] == 100


def test_escape_codes_in_names_are_shown_as_text(tmp_path, usvs):
    write_labelme(tmp_path / "a.json", [WATER, ("\x1b[2Jbuoy", *BUOY[1:])])
    write_labelme(tmp_path / "\x1b[31mb.json", [WATER], picture=False)
    status, text, errors = usvs("data", "check", tmp_path)
    assert status == 2 and "\x1b" not in text + errors and r"\x1b[31mb" in errors


def test_two_coco_files_of_one_picture_give_the_objects_of_both(tmp_path):
    write_coco(tmp_path, [("boat", [])])
    text = (tmp_path / "result.json").read_text()
    (tmp_path / "copy.json").write_text(text)
    (tmp_path / "buoys.json").write_text(text.replace("[20, 40,", "[50, 40,"))
    assert sorted(read(tmp_path)[1][0].boxes[:, 0]) == [20, 50]


@pytest.mark.parametrize("name", ["ignore", "void", "__ignore__"])
def test_an_ignored_object_is_neither_water_nor_a_box(tmp_path, name):
    write_coco(tmp_path / "coco", [(name, []), ("water", [[0, 32, 95, 32, 95, 63, 0, 63]])])
    labels, [sample] = read(tmp_path / "coco")
    roles = [role_at(labels, sample, *place) for place in ((45, 23), (45, 60), (5, 5))]
    assert roles == [None, "water", "obstacle"]
    write_labelme(tmp_path / "labelme" / "a.json", [BUOY, (name, "rectangle", [[1, 1], [9, 9]])])
    assert len(read(tmp_path / "labelme")[1][0].boxes) == 1
