"""Labelled sets in every layout, and label files as people really save them."""

import base64
import io

import cv2
import numpy as np
import pytest
from drawn import save, scene, write_labelme, write_pairs
from PIL import Image

from usvs_ext import InputError
from usvs_ext.data.dataset import open_dataset
from usvs_ext.data.samples import Sample
from usvs_ext.data.sequences import split_by_sequence

COLORS = np.array([[250, 200, 10], [0, 90, 200], [120, 120, 255]], np.uint8)


def read(data, classes=None):
    """The class names, and every mask."""
    dataset = open_dataset(data, classes)
    masks = dataset.require_whole(dataset.samples, lambda sample: sample.mask)
    return [c.name for c in dataset.labels.classes], masks


def assert_drawn(data, classes=None):
    names, masks = read(data, classes)
    assert names == ["obstacle", "water", "sky"]
    assert np.array_equal(masks[0], scene(0).mask)


def corner(value):
    def change(mask):
        mask[0, 0] = value
        return mask

    return change


def test_mastr_as_published(tmp_path):
    write_pairs(
        tmp_path,
        ["0001", "0002"],
        "MaSTr1325_images_512x384/{}.jpg",
        "MaSTr1325_masks_512x384/{}m.png",
        corner(4),
    )
    names, masks = read(tmp_path)
    assert (names, masks[0][0, 0]) == (["obstacle", "water", "sky"], 255)


def test_in_massmind_4_is_a_living_obstacle(tmp_path):
    write_pairs(
        tmp_path, ["a1571161484_881385"], "Images/{}.png", "Segmentation_Masks/{}.png", corner(4)
    )
    names, masks = read(tmp_path)
    assert names[masks[0][0, 0]] == "living obstacle"
    assert open_dataset(tmp_path).labels.classes[6].role == "own vessel"


def test_lars_as_published(tmp_path):
    for split in ("train", "val"):
        write_pairs(
            tmp_path / split,
            ["a_1", "unlisted"],
            "images/{}.jpg",
            "semantic_masks/{}.png",
            corner(255),
        )
        (tmp_path / split / "image_list.txt").write_text("a_1\n")
    save(tmp_path / "test" / "images" / "b.jpg", scene(0).picture)
    dataset = open_dataset(tmp_path)
    assert {name: [s.name for s in own] for name, own in dataset.splits.items()} == {
        "train": ["a_1"],
        "val": ["a_1"],
    }
    assert read(tmp_path)[1][0][0, 0] == 255


def test_voc_palette_masks_are_read_as_indices(tmp_path):
    def with_palette(mask):
        picture = Image.fromarray(corner(255)(mask * 7))
        picture.putpalette(np.random.default_rng(0).bytes(768))
        return picture

    write_pairs(tmp_path, "ab", "JPEGImages/{}.jpg", "SegmentationClass/{}.png", with_palette)
    save(tmp_path / "JPEGImages" / "unsegmented.jpg", scene(0).picture)
    (tmp_path / "ImageSets" / "Segmentation").mkdir(parents=True)
    for split, name in (("train", "a"), ("val", "b")):
        (tmp_path / "ImageSets" / "Segmentation" / f"{split}.txt").write_text(f"{name}\r\n")
    names, masks = read(tmp_path)
    assert (len(names), names[4], len(masks)) == (21, "boat", 2)
    assert np.array_equal(masks[0], corner(255)(scene(0).mask * 7))


@pytest.mark.parametrize(
    ("pictures", "masks"),
    [
        ("images/{}.jpg", "masks/{}.png"),
        ("{}.png", "{}-annotation.png"),
        ("images/train/{}.png", "labels/train/{}_mask.png"),
        ("train/{}.png", "train_labels/{}.png"),
    ],
)
def test_unknown_classes_give_a_yaml_that_works(tmp_path, pictures, masks):
    write_pairs(tmp_path / "set", [1, 10, "sub/1.5"], pictures, masks, lambda mask: mask * 2)
    with pytest.raises(InputError, match="what its masks' values mean") as error:
        open_dataset(tmp_path / "set")
    draft = str(error.value).split("\n\n")[1]
    for i, name in enumerate(["obstacle", "water", "sky"]):
        draft = draft.replace(f"name_{i}", name)
    (tmp_path / "set.yaml").write_text(draft)
    assert_drawn(tmp_path / "set.yaml")
    assert [c.role for c in open_dataset(tmp_path / "set.yaml").labels.classes] == [
        "obstacle",
        "water",
        "sky",
    ]


@pytest.mark.parametrize(
    "form",
    [
        lambda m: m,
        lambda m: m * 255,
        lambda m: m > 0,
        lambda m: np.dstack([m] * 3),
        lambda m: m.astype(np.uint16),
    ],
    ids=["0/1", "0/255", "one bit", "equal channels", "16 bits"],
)
def test_two_classes(tmp_path, form):
    write_pairs(tmp_path, "a", change=lambda mask: form((mask == 1).view(np.uint8)))
    assert np.array_equal(read(tmp_path, "land,water")[1][0], scene(0).mask == 1)


def test_with_two_classes_255_is_still_ignored_beside_1(tmp_path):
    write_pairs(tmp_path, "a", change=lambda mask: corner(255)(0 * mask))
    write_pairs(tmp_path, "b", change=lambda mask: mask % 2)
    assert read(tmp_path, "land,water")[1][0][0, 0] == 255


TABLE = "name,r,g,b\nobstacle,250,200,10\nwater,0,90,200\nsky,120,120,255\n"


def test_blended_edges_are_ignored_and_counted_but_a_region_is_an_error(tmp_path):
    blurred = cv2.blur(COLORS[scene(0).mask], (2, 2))
    write_pairs(tmp_path, "a", change=lambda mask: blurred)
    (tmp_path / "class_dict.csv").write_text(TABLE)
    dataset = open_dataset(tmp_path)
    sample = dataset.samples[0].read(dataset.labels)
    pure = (blurred[:, :, None] == COLORS).all(3).any(2)
    assert sample.blended == (~pure).sum() > 0
    assert np.array_equal(sample.mask, np.where(pure, scene(0).mask, 255))
    blurred[5:9, 5:9] = (1, 2, 3)
    save(tmp_path / "masks" / "a.png", blurred)
    with pytest.raises(InputError, match=r"a\.png: the colour \[1, 2, 3\]"):
        read(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        "sep=;\n" + TABLE.replace(",", ";"),
        TABLE.replace(",", "\t"),
        "My classes,,,\n,,,\n" + TABLE.replace(",", ", ").title() + ",,,\n",
        'b,Note,Class,g,r\n10,"a, b",obstacle,200,250.0\n200,,water,90,0\n255,,sky,120,120',
        "label,colour\nobstacle,#FAC80A\nwater,#005ac8\nsky,120 120 255\n",
    ],
)
def test_colour_tables_as_saved(tmp_path, text):
    write_pairs(tmp_path, "a", change=lambda mask: COLORS[mask])
    (tmp_path / "class_dict.csv").write_bytes(text.encode())
    assert_drawn(tmp_path)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (TABLE.replace("90", "").encode(), "line 3: `g` is empty"),
        (TABLE.replace("90", "0.35").encode(), "line 3.*'0.35'"),
        (TABLE.replace("water", "sea, calm").encode(), "line 3.*line up"),
        (TABLE.replace("0,90,200", "250,200,10").encode(), "another class"),
        (TABLE.split("\n", 1)[1].encode(), "no header"),
        (TABLE.encode("utf-16"), "UTF-8"),
    ],
)
def test_an_ambiguous_colour_table_names_the_cause(tmp_path, data, words):
    write_pairs(tmp_path, "a", change=lambda mask: COLORS[mask])
    (tmp_path / "class_dict.csv").write_bytes(data)
    with pytest.raises(InputError, match=words):
        open_dataset(tmp_path)


YAML = "images: set/images\nmasks: set/masks\nclasses: [obstacle, water, sky]\n"


@pytest.mark.parametrize(
    "data",
    [
        ("\ufeff" + YAML.replace("\n", "\r\n")).encode(),
        YAML.encode("utf-16"),
        YAML.replace("set/", ".\\set\\").encode(),
        YAML.replace("set/", "~/set/").encode(),
        YAML.replace("water", "' Water'").encode(),
    ],
)
def test_yaml_as_saved(tmp_path, monkeypatch, data):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_pairs(tmp_path / "set", "a")
    (tmp_path / "set.yaml").write_bytes(data)
    assert_drawn(tmp_path / "set.yaml")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (YAML + "ignor: 4\n", "unknown key 'ignor'"),
        (YAML + "masks: set/images\n", "twice"),
        (YAML + "ignore: 2\n", "2 is given to 'sky'"),
        (YAML + "format_version: 2\n", "later"),
        (YAML.replace("set/masks", "nowhere"), "'nowhere' does not exist"),
        (YAML.replace("sky", "{name: sky, role: air}"), "role of 'sky'"),
        (YAML.replace("sky", "{name: sky, id: 2}"), "needs an id"),
        (YAML.replace("sky", "water"), "listed twice"),
        (YAML.split("classes")[0] + "classes:\n- name: a\n  color: #ff0000\n", "in quotes"),
        ("\t" + YAML, "not valid"),
        ("", "key: value"),
    ],
)
def test_a_wrong_yaml_names_the_cause(tmp_path, text, words):
    write_pairs(tmp_path / "set", "a")
    (tmp_path / "set.yaml").write_text(text)
    with pytest.raises(InputError, match=words):
        open_dataset(tmp_path / "set.yaml")


def test_a_mask_drawn_on_the_upright_picture_lines_up(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    write_pairs(tmp_path, "a", "images/{}.jpg")
    Image.fromarray(np.rot90(scene(0).picture)).save(tmp_path / "images" / "a.jpg", exif=exif)
    assert_drawn(tmp_path, "obstacle,water,sky")


def test_labelme_files_of_all_sorts_share_one_id_for_each_name(tmp_path):
    inside = io.BytesIO()
    Image.fromarray(scene(0).picture).save(inside, "PNG")
    everything = [[0, 0], [96, 64]]
    write_labelme(
        tmp_path / "a.json",
        [("Water ", "rectangle", everything), ("buoy", "polygon", [[5, 5], [6, 5]])],
        imagePath="C:\\frames\\a.jpg",
    )
    write_labelme(
        tmp_path / "b.json",
        [("__ignore__", "rectangle", [[3, 3], [0, 0]]), ("boat", "point", [[50, 30]])],
        picture=False,
        imageData=base64.b64encode(inside.getvalue()).decode(),
    )
    (tmp_path / "a.json").write_bytes(b"\xef\xbb\xbf" + (tmp_path / "a.json").read_bytes())
    names, (a, b) = read(tmp_path)
    assert names == ["_background_", "water", "boat", "buoy"]
    assert np.bincount(a.ravel()).tolist() == [0, 64 * 96 - 2, 0, 2]
    assert (b[0, 0], b[30, 50], b[60, 90]) == (255, 2, 0)


def test_slivers_between_water_sky_and_obstacles_are_ignored(tmp_path):
    bands = [
        (name, "rectangle", [[0, 22 * i], [96, 22 * i + 20]])
        for i, name in enumerate(["sky", "obstacle", "water"])
    ]
    write_labelme(tmp_path / "a.json", bands)
    names, (mask,) = read(tmp_path)
    assert (names, mask[[20, 21, 22, 63], 0].tolist()) == (
        ["obstacle", "water", "sky"],
        [2, 255, 0, 1],
    )


def test_bad_labelme_files_are_all_named(tmp_path):
    dot = [("water", "point", [[1, 1]])]
    write_labelme(tmp_path / "cut.json", dot)
    (tmp_path / "cut.json").write_text('{"version": "5", "fla')
    write_labelme(tmp_path / "lost.json", dot, picture=False)
    write_labelme(tmp_path / "odd.json", [("water", "star", [[1, 1]])])
    write_labelme(tmp_path / "small.json", dot, imageHeight=32, imageWidth=48)
    with pytest.raises(InputError, match=r"(?s)cut.*whole.*lost.*missing.*odd.*star.*small.*48x32"):
        read(tmp_path)


@pytest.mark.realdata
def test_labelme_masks_equal_labelmes_own(public_data):
    folder = public_data / "as-found" / "labelme"
    names, masks = read(folder / "data_annotated")
    assert names == (folder / "data_dataset_voc" / "class_names.txt").read_text().splitlines()
    for mask, path in zip(
        masks, sorted((folder / "data_dataset_voc" / "SegmentationClass").iterdir()), strict=True
    ):
        assert (mask != np.array(Image.open(path))).sum() <= 1  # they are from an older Pillow


def samples(*names):
    return [Sample(name, "") for name in names]


@pytest.mark.parametrize("seed", range(5))
def test_whole_sequences_are_held_out(seed):
    frames = samples(*(f"trip{trip}_{i:06}" for trip in range(8) for i in range(10 + trip)))
    train, val = split_by_sequence(frames, 0.2, seed)
    trips = [{s.name.split("_")[0] for s in side} for side in (train, val)]
    assert not trips[0] & trips[1]
    assert len(train) + len(val) == len(frames) > 2 * len(val) > 0.3 * len(frames)
    assert split_by_sequence(frames, 0.2, seed) == (train, val)


@pytest.mark.parametrize("count", [2, 3, 7, 40, 1000])
def test_one_sequence_is_cut_into_runs_with_a_gap(count):
    train, val = (
        [int(s.name) for s in side] for side in split_by_sequence(samples(*map(str, range(count))))
    )
    assert len(val) == pytest.approx(count / 10, abs=1, rel=0.2)
    assert np.abs(np.subtract.outer(train, val)).min() == (3 if count >= 20 else 1)


@pytest.mark.parametrize(
    "text",
    [
        "# classes\nobstacle\nwater\nsky",
        "Name\nobstacle\n\nwater\nsky\nvoid",
        "0 obstacle\n1: water\n2,sky",
        "obstacle: 0\nwater = 1\nsky\t2",
    ],
)
def test_class_lists_as_typed(tmp_path, text):
    write_pairs(tmp_path, "a")
    (tmp_path / "classes.txt").write_text(text)
    assert_drawn(tmp_path)


@pytest.mark.parametrize(
    "text", ["Our classes:\nobstacle\nwater\nsky", "1. obstacle\n2. water\n3. sky"]
)
def test_a_class_list_whose_ids_are_unclear_is_refused(tmp_path, text):
    write_pairs(tmp_path, "a")
    (tmp_path / "classes.txt").write_text(text)
    with pytest.raises(InputError, match="a name on each line"):
        open_dataset(tmp_path)


def test_a_set_that_mixes_1_and_255_is_refused(tmp_path):
    write_pairs(tmp_path, "a", change=lambda mask: mask % 2)
    write_pairs(tmp_path, "b", change=lambda mask: mask % 2 * 255)
    with pytest.raises(InputError, match=r"b\.png: much of it is 255"):
        read(tmp_path, "land,water")


@pytest.mark.parametrize("described", [False, True])
def test_frames_beside_a_held_out_folder_are_for_training(tmp_path, described):
    write_pairs(tmp_path, "abc")
    write_pairs(tmp_path / "val", "d")
    if described:
        text = "images: images\nmasks: masks\nval: {images: val/images, masks: val/masks}"
        (tmp_path / "dataset.yaml").write_text(text)
    splits = open_dataset(tmp_path, "obstacle,water,sky").splits
    assert {name: len(own) for name, own in splits.items()} == {"train": 3, "val": 1}


def test_validation_pictures_without_masks_are_not_passed_over(tmp_path):
    write_pairs(tmp_path / "train", "a")
    write_pairs(tmp_path / "val", "b", masks="mask_files/{}.png")
    with pytest.raises(InputError, match="val has pictures, but no masks"):
        open_dataset(tmp_path, "obstacle,water,sky")


def test_a_copied_labelme_file_is_not_paired_with_the_wrong_picture(tmp_path):
    for name in "ab":
        write_labelme(tmp_path / f"{name}.json", [("water", "point", [[1, 1]])], imagePath="a.jpg")
    with pytest.raises(InputError, match=r"beside b\.jpg but names a\.jpg"):
        read(tmp_path)


def test_a_palette_of_the_classes_own_colours_outranks_its_order(tmp_path):
    write_pairs(tmp_path, "a", change=lambda mask: Image.fromarray(COLORS[mask]).quantize(3))
    rows = (f"{row},{i - 1 if i else 'id'}" for i, row in enumerate(TABLE.splitlines()))
    (tmp_path / "classes.csv").write_text("\n".join(rows))
    assert_drawn(tmp_path)
