"""USVS-Net and its files."""

import json
import pickle
from dataclasses import replace

import plain
import pytest
import timm
import torch
from cases import assert_near
from safetensors.torch import save_file

from usvs_ext import InputError
from usvs_ext.core.model_info import BUNDLED_MODEL, ModelInfo
from usvs_ext.models import (
    create_model,
    fold_for_inference,
    load_model,
    read_model_info,
    save_model,
)


@pytest.mark.parametrize("training", [False, True])
def test_the_network_is_the_plain_one(training):
    ours = load_model("full").train(training)
    theirs = plain.copy_weights(plain.USVSNet(), ours).train(training)
    x = torch.randn(2, 3, 97, 130)
    assert_near([ours(x), *ours.buffers()], [theirs(x), *theirs.buffers()], 1e-3)


def test_its_size_is_the_designed_one():
    assert sum(p.numel() for p in create_model().parameters()) == pytest.approx(4.8e6, rel=0.03)


@pytest.mark.parametrize("name", ["bundled", "full"])
def test_folding_changes_nothing(name):
    model, x = load_model(name), torch.randn(1, 3, 64, 96)
    folded = fold_for_inference(model)
    assert_near([folded(x)], [model(x)], 1e-4)
    left = [name for name, m in folded.named_modules() if isinstance(m, torch.nn.BatchNorm2d)]
    assert left == ["neck.1.bn1"]  # which coordinate attention's kernel applies itself


def test_a_batch_of_one_trains():
    model = create_model(num_classes=5)
    model(torch.randn(1, 3, 32, 32)).sum().backward()
    assert all(p.grad.isfinite().all() for p in model.parameters())


def test_sync_batchnorm_conversion_keeps_the_activations():
    model, x = load_model(), torch.randn(1, 3, 64, 64)
    expected = model(x)
    assert_near([torch.nn.SyncBatchNorm.convert_sync_batchnorm(model).eval()(x)], [expected], 1e-5)


def test_a_saved_model_comes_back_whole(tmp_path):
    model, info = (
        load_model("full"),
        replace(ModelInfo(), size=(64, 96), refine="off", license="ours"),
    )
    save_model(model, info, tmp_path / "m.safetensors")
    assert read_model_info(tmp_path / "m.safetensors") == info
    again = load_model(tmp_path / "m.safetensors").state_dict()
    assert all(torch.equal(value, again[key]) for key, value in model.state_dict().items())


def with_header(path, **changes):
    fields = json.loads(ModelInfo().to_metadata()["usvs"]) | changes
    save_file({"w": torch.zeros(1)}, path, {"usvs": json.dumps(fields)})


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (lambda path: None, "no such model file"),
        (lambda path: path.write_bytes(pickle.dumps({"a": 1})), "not a whole .safetensors"),
        (lambda path: path.write_bytes(BUNDLED_MODEL.read_bytes()[:-9]), "not a whole"),
        (lambda path: save_file({"w": torch.zeros(1)}, path), "not a usvs-ext model"),
        (lambda path: with_header(path, format_version=99), "upgrade"),
        (lambda path: with_header(path, classes=3), "damaged metadata"),
        (lambda path: with_header(path, size=[9999, 9999]), "damaged metadata"),
        (lambda path: with_header(path, strength=[1, 2]), "damaged metadata"),
        (lambda path: save_file({}, path, {"usvs_checkpoint": "{}"}), "is a checkpoint"),
        (lambda path: path.mkdir(), "best.safetensors"),
        (with_header, "don't fit"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, write, words):
    write(tmp_path / "m.safetensors")
    with pytest.raises(InputError, match=words):
        load_model(tmp_path / "m.safetensors")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("deeplabv3+", {"encoder": "xception"}),
        ("deeplabv3", {"encoder": "resnet101"}),
        ("fcn", {}),
        ("usvs-net", {"encoder": "mobilenetv3_large_100", "gcsa": "se", "mecs": "cbam"}),
        ("usvs-net", dict.fromkeys(["gcsa", "coordinate", "mecs", "cse", "triplet"], "off")),
    ],
    ids=str,
)
def test_other_networks_learn_and_fold(name, options):
    model, x = create_model(name, 4, **options), torch.randn(2, 3, 65, 48)
    model(x).square().mean().backward()
    assert all(p.grad is not None for p in model.parameters())
    assert_near([fold_for_inference(model)(x)], [model.eval()(x)], 1e-3)
    assert model(x).shape == (2, 4, 65, 48)


def test_our_layers_leave_an_encoder_as_timm_has_it():
    ours = create_model(encoder="mobilenetv3_large_100", gcsa="off").encoder.eval()
    theirs = timm.create_model(
        "mobilenetv3_large_100", features_only=True, output_stride=16, out_indices=(1, 4)
    )
    x = torch.randn(1, 3, 64, 64).contiguous(memory_format=torch.channels_last)
    assert_near(ours.train()(x), plain.copy_weights(theirs, ours)(x), 1e-3)


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("unet", {}, "unknown model"),
        ("fcn", {"encoder": "hf-hub:someone/model"}, "unknown encoder"),
        ("fcn", {"encoder": "vit_tiny_patch16_224"}, "strides 4 and 16"),
        ("fcn", {"gcsa": "off"}, "no blocks"),
        ("usvs-net", {"gcsa": "maybe"}, "gcsa=maybe"),
    ],
)
def test_a_network_that_cannot_be_made_is_refused(name, options, words):
    with pytest.raises(InputError, match=words):
        create_model(name, **options)
