"""Damaged files give a result or an ``InputError``, and any strides give the reference's answer."""

import contextlib
import io
import json
import random
from dataclasses import asdict

import numpy as np
import pytest
import torch
from cases import CASES, TF32_TOLERANCE, assert_near, convert, tensors_of
from damage import SCALE, survives, survives_damage, variations
from drawn import BOX_EXPORTS, save, scene, write_labelme, write_pairs, write_video
from PIL import Image
from safetensors.torch import save_file

from usvs_ext import Camera, InputError, ops, reference
from usvs_ext.core.model_info import MARITIME_CLASSES, ModelInfo
from usvs_ext.data.dataset import open_dataset
from usvs_ext.inference import stages
from usvs_ext.media.masks import mask_notes, open_mask, write_mask
from usvs_ext.media.pictures import read_picture
from usvs_ext.media.video import read_video
from usvs_ext.navigation.hull import Hull
from usvs_ext.training.checkpoint import read_run
from usvs_ext.training.recipe import Recipe


def read_set(path):
    dataset = open_dataset(path)
    return [sample.read(dataset.labels) for sample in dataset.samples]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "dataset.yaml",
            "train: {images: images, masks: masks}\nmask_suffix: ''\nignore: [4, '#010203']\n"
            "classes:\n- {name: a, id: [0, 9]}\n- {name: eau, id: 1, role: water}\n"
            "- {name: sky, id: 2, color: [1, 2, 4]}\n",
        ),
        ("classes.csv", "name,id,r,g,b,role\nbuoy,0,1,2,3,\nwater,1,4,5,6,water\nsky,2,7,8,9,\n"),
        ("classes.txt", "0 obstacle\n1 water\n2 sky\n"),
        ("_classes.csv", "Pixel Value, Class\n0, background\n1, water\n2, sky\n"),
        ("labelmap.txt", "# label:color_rgb\nbackground:0,0,0::\nwater:1,1,1::\nsky:2,2,2::\n"),
    ],
    ids=["yaml", "csv", "txt", "roboflow", "cvat"],
)
def test_descriptions_of_sets(tmp_path, name, text):
    write_pairs(tmp_path, ["a"])
    (tmp_path / name).write_text(text)
    survives_damage(tmp_path / name, lambda path: read_set(tmp_path))


@pytest.mark.parametrize("form", BOX_EXPORTS)
def test_boxes(tmp_path, form):
    picture, name, text = BOX_EXPORTS[form]
    save(tmp_path / picture, scene(0).picture)
    path = tmp_path / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    survives_damage(path, lambda path: read_set(tmp_path))
    if path.suffix == ".json":
        documents = variations(json.loads(text))
        survives(lambda d: (path.write_text(json.dumps(d)), read_set(tmp_path)), documents)


def test_labelme(tmp_path):
    path, corners = tmp_path / "a.json", [[1, 1], [30, 2], [9, 20]]
    shapes = [("water", "polygon", corners), ("buoy", "circle", corners[:2])]
    write_labelme(path, shapes, imageHeight=64, imageWidth=96)
    document = json.loads(path.read_text())
    survives_damage(path, lambda path: read_set(tmp_path))
    survives(lambda d: (path.write_text(json.dumps(d)), read_set(tmp_path)), variations(document))


@pytest.mark.parametrize(
    "text",
    [
        "image_width: 640\nimage_height: 480\n"
        "camera_matrix: {data: [320, 0, 319, 0, 320, 239, 0, 0, 1]}\n"
        "distortion_model: plumb_bob\nD: [-0.2, 0.1, 0, 0, 0]\n",
        "<s><width>640</width><height>480</height>"
        "<K><data>320 0 319 0 320 239 0 0 1</data></K></s>",
        "cam0:\n  camera_model: pinhole\n  intrinsics: [400, 410, 330, 232]\n"
        "  distortion_model: equidistant\n  distortion_coeffs: [0.1, 0, 0, 0]\n"
        "  resolution: [640, 480]\n",
        '{"image_width": 640, "image_height": 480, "K": [[320, 0, 0], [0, 320, 0], [320, 240, 1]]}',
    ],
    ids=["yaml", "xml", "kalibr", "matlab"],
)
def test_calibrations(tmp_path, text):
    (tmp_path / "c").write_text(text)
    survives_damage(tmp_path / "c", lambda path: Camera(2, calibration=path).view(480, 640).slack)


def test_model_metadata(tmp_path):
    def use(fields):
        info = ModelInfo.from_metadata({"usvs": json.dumps(fields)}, tmp_path)
        frame, scores = scene(0).picture, np.zeros((len(info.classes), 4, 4), np.float32)
        assert np.isfinite(stages.prepare(frame, info)).all()
        mask = stages.decide(scores, frame, stages.superpixels(frame, info), info)
        write_mask(io.BytesIO(), mask, info.classes, True)
        assert {c.role for c in info.classes} <= {"obstacle", "water", "sky"}

    fields = json.loads(ModelInfo(size=(32, 32), refine="safe").to_metadata()["usvs"])
    survives(use, variations(fields))


def test_checkpoint_headers(tmp_path):
    def use(header):
        save_file({}, tmp_path / "c", {"usvs_checkpoint": json.dumps(header)})
        read_run(tmp_path / "c")

    header = {"format_version": 1, "recipe": asdict(Recipe()), "history": [], "scaler": {}}
    survives(use, variations(header | {"info": ModelInfo().to_metadata()}))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "bmp", "ppm"])
def test_pictures(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(scene(0).picture[:16, :24]).save(tmp_path / f"a.{suffix}", exif=exif)
    survives_damage(tmp_path / f"a.{suffix}", read_picture)


def test_masks_and_hulls(tmp_path):
    def use(path):
        mask_notes(open_mask(path))
        with contextlib.suppress(InputError):
            Hull(path)

    write_mask(tmp_path / "a.png", scene(0).mask, MARITIME_CLASSES, True)
    survives_damage(tmp_path / "a.png", use)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts"])
def test_videos(tmp_path, suffix):
    path = write_video(tmp_path / f"a.{suffix}", [scene(i).picture for i in range(4)])
    survives_damage(path, lambda path: [frame.pixels() for frame in read_video(path)], 15)


def scattered(tensor, chance):
    """The same values, with their axes in any order in memory, and gaps along some."""
    order = chance.sample(range(tensor.dim()), tensor.dim())
    steps = [chance.choice([1, 1, 1, 2, 3]) for _ in order]
    starts = [chance.choice([0, 0, 1]) for _ in order]
    room = [tensor.shape[axis] * steps[axis] + starts[axis] for axis in order]
    larger = tensor.new_zeros(room).permute([order.index(axis) for axis in range(len(order))])
    return larger[tuple(map(slice, starts, [None] * len(order), steps))].copy_(tensor)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_each_tensor_with_strides_of_its_own(case, device):
    for seed in range(3 * SCALE):
        chance = random.Random(seed)
        shape = chance.randint(1, 3), 4 * chance.randint(1, 9), *chance.choices(range(2, 23), k=2)
        arguments = convert(case.arguments(*shape), device)
        ours = [
            scattered(a, chance).requires_grad_() if torch.is_tensor(a) else a for a in arguments
        ]
        theirs = convert(ours, "cpu", torch.float64, learn=True)
        found, expected = case.ours(*ours)[: case.learned], case.reference(*theirs)[: case.learned]
        errors = [scattered(torch.randn(r.shape, device=device), chance) for r in found]
        wide = convert(errors, "cpu", torch.float64)
        found += torch.autograd.grad(found, tensors_of(ours), errors, materialize_grads=True)
        expected += torch.autograd.grad(expected, tensors_of(theirs), wide, materialize_grads=True)
        assert_near(found, expected, TF32_TOLERANCE if ops.launch.on_gpu(ours[0]) else 1e-4)


def test_slic_and_recolouring_with_any_strides(device):
    for seed in range(2 * SCALE):
        chance = random.Random(seed)
        n, count, size = (
            chance.randint(1, 2),
            chance.randint(1, 60),
            chance.choices(range(1, 70), k=2),
        )
        images = torch.randint(256, (n, chance.choice([1, 3]), *size), dtype=torch.uint8)
        labels = ops.slic(scattered(images.to(device), chance), count)
        assert torch.equal(labels.cpu(), reference.slic(images, count))
        scores = torch.randn(n, *chance.choices(range(1, 23), k=3))
        mask = ops.recolor(scattered(scores.to(device), chance), scattered(labels, chance))
        assert torch.equal(mask.cpu(), reference.recolor(scores, labels.cpu()))
