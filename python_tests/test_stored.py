"""What users stored with an earlier version still opens, and means what it meant."""

import json
import lzma
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from drawn import write_labelme
from PIL import Image
from safetensors.torch import load_file, save_file

from usvs_ext import Camera, Segmenter, predict
from usvs_ext.core.model_info import ModelInfo
from usvs_ext.data.dataset import open_dataset
from usvs_ext.data.labels import named_classes
from usvs_ext.evaluation.evaluate import evaluate
from usvs_ext.models import create_model
from usvs_ext.training.checkpoint import read_run, restore
from usvs_ext.training.loop import train
from usvs_ext.training.runs import dataset_to_resume

V1, V2 = (Path(__file__).parent / "stored" / name for name in ("v1", "v2"))
PICTURE = V1 / "set" / "val" / "images" / "c.png"
REPORT = json.loads((V1 / "report.json").read_text())


def assert_holds(found, stored):
    """Every stored field is still there, with about its value. New ones may have come."""
    if isinstance(stored, dict):
        for key in stored:
            assert_holds(found[key], stored[key])
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_holds(*pair)
    else:
        assert found == (
            stored if isinstance(stored, str | None) else pytest.approx(stored, 0.02, 0.01)
        )


@pytest.mark.parametrize(
    ("name", "engine"),
    [("model.safetensors", "torch"), ("model.onnx", "onnxruntime"), ("model.onnx", "openvino")],
)
def test_models(name, engine):
    segment = Segmenter(V1 / name, engine=engine, device="cpu")
    info, mask = segment.info, np.array(Image.open(V1 / "results" / "masks" / "c.png"))
    assert (info.size, info.sensitivity, info.strength) == ((384, 512), -0.9, (0, 0, 2))
    assert (segment(PICTURE).mask == mask).mean() > 0.99


@pytest.mark.parametrize(
    ("name", "engine"),
    [("model.safetensors", "torch"), *(("model.onnx", e) for e in ("native", "onnxruntime"))],
)
def test_models_of_format_2(name, engine):
    segment = Segmenter(V2 / name, engine=engine, device="cpu")
    info, picture = segment.info, np.array(Image.open(V2 / "set/val/images/0.png"))
    assert (info.tells_blindness, info.data_classes) == (True, "not water,water")
    assert (segment(picture).mask == np.array(Image.open(V2 / "mask.png"))).mean() > 0.99
    assert "upside down" in segment(picture[::-1]).problem


def test_a_boats_options_give_the_records_that_they_gave(usvs, monkeypatch):
    monkeypatch.setenv("HOME", str(V2))
    status, text, _ = usvs("predict", "--config", "~/boat.yaml")
    stored = (V2 / "results.jsonl").read_text().splitlines()
    new, old = (json.loads(lines[-1]) for lines in (text.splitlines(), stored))
    assert (status, len(text.splitlines())) == (0, len(stored)) and new.keys() >= old.keys()
    assert_holds(new["attitude"], old["attitude"])
    assert new["scan"].keys() >= old["scan"].keys()
    assert np.equal(new["scan"]["ended_by"], old["scan"]["ended_by"]).mean() > 0.95
    assert new["tracks"][0].keys() >= old["tracks"][0].keys()
    assert new["tracks"][0]["range"] == pytest.approx(old["tracks"][0]["range"], 0.05)


def test_dataset_yaml():
    dataset = open_dataset(V1 / "set" / "dataset.yaml")
    roles = {c.name: c.role for c in dataset.labels.classes}
    assert roles == {"obstacle": "obstacle", "eau": "water", "sky": "sky"}
    assert dataset.labels.meanings == {0: 0, 3: 0, 1: 1, 7: 2, (90, 75, 164): 2, 4: 255, 255: 255}
    assert [[s.name for s in split] for split in dataset.splits.values()] == [["a", "b"], ["c"]]


def test_results_and_reports(tmp_path):
    stored = REPORT["scores"]["after_recoloring"]
    assert_holds(evaluate(V1 / "set", predictions=V1 / "results")["scores"]["predictions"], stored)
    camera = Camera(2, fov=70, pitch=5, tolerance=0.5)
    segment = Segmenter(V1 / "model.safetensors", device="cpu", camera=camera)
    assert evaluate(V1 / "set", segment).keys() >= REPORT.keys()
    predict(PICTURE, tmp_path, segment)
    new, old = (json.loads((f / "results.jsonl").read_text()) for f in (tmp_path, V1 / "results"))
    # Another processor may turn a few pixels, so what follows single ones is compared loosely.
    assert np.abs(np.subtract(new["water_edge"], old.pop("water_edge"))).mean() < 0.5
    for name in ("ranges", "seen_from"):
        now, then = (np.array(r["scan"].pop(name), float) for r in (new, old))
        assert np.nanmedian(now) == pytest.approx(np.median(then), 0.03)
    assert_holds(new["obstacles"], old.pop("obstacles"))
    assert_holds(new, old | {"source": str(PICTURE)})


@pytest.mark.parametrize("version", [V1, V2], ids=["v1", "v2"])
def test_checkpoint(tmp_path, version):
    path = tmp_path / "last.safetensors"
    path.write_bytes(lzma.decompress((version / "last.safetensors.xz").read_bytes()))
    run, stored = read_run(path), load_file(path)
    model = create_model(run.info.architecture, 3, **run.info.options)
    optimizer = torch.optim.AdamW(model.parameters())
    restore(path, model, optimizer)
    restored = {f"model/{key}": value for key, value in model.state_dict().items()}
    for index, state in optimizer.state_dict()["state"].items():
        restored |= {f"optimizer/{index}/{key}": value for key, value in state.items()}
    torch.testing.assert_close(restored, stored, rtol=0, atol=0)

    first = run.history[0]["miou"]
    for name in ("best.safetensors", "start.safetensors"):
        shutil.copyfile(version / "model.safetensors", tmp_path / name)
    train(version / "set", tmp_path, resume=True, device="cpu")
    history = read_run(path).history
    assert ([row["epoch"] for row in history], history[0]["miou"]) == ([1, 2], first)


def test_a_labelme_run_of_format_1_resumes_without_a_class_for_the_unpainted(tmp_path):
    corners = [[1, 1], [30, 2], [9, 20]]
    shapes = [(name, "polygon", corners) for name in ("water", "sky", "boat")]
    write_labelme(tmp_path / "set" / "a.json", shapes)
    info = ModelInfo(classes=named_classes(["water", "sky", "boat"]))
    header = {"format_version": 1, "recipe": {}, "info": info.to_metadata()}
    save_file({"a": torch.zeros(1)}, tmp_path / "c", {"usvs_checkpoint": json.dumps(header)})
    assert len(open_dataset(tmp_path / "set").labels.classes) == 4
    assert dataset_to_resume(tmp_path / "set", None, tmp_path / "c").labels.classes == info.classes
