"""ONNX files, and the engines that run them."""

import subprocess
import sys
from dataclasses import replace
from importlib.metadata import requires
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from drawn import save, scene, write_set
from packaging.requirements import Requirement
from torch import nn

from usvs_ext import InputError, Segmenter, reference
from usvs_ext.core.model_info import BUNDLED_INT8, BUNDLED_ONNX, ModelInfo
from usvs_ext.engines import table
from usvs_ext.engines.onnx_runtime import import_onnxruntime
from usvs_ext.export import export as exporting
from usvs_ext.export.export import export
from usvs_ext.inference import choice
from usvs_ext.models import create_model, read_model_info, save_model

PICTURE = scene(1, (384, 512)).picture
ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("engine", ["onnxruntime", "openvino"])
def test_the_bundled_files_are_one_model(engine):
    expected = Segmenter(engine="torch", device="cpu")(PICTURE)
    exact, fast = (Segmenter(path, engine=engine, device="cpu") for path in (BUNDLED_ONNX, None))
    assert exact.info == fast.info == read_model_info()
    kept = exact(PICTURE)
    exact(PICTURE[::-1])  # which must not write over the first result
    np.testing.assert_allclose(kept.scores, expected.scores, atol=2e-3)
    assert (fast.path, fast.engine) == (BUNDLED_INT8, engine)
    assert (fast(PICTURE).mask == expected.mask).mean() > 0.995


@pytest.mark.parametrize("options", [{}, {"coordinate": "cbam", "mecs": "off"}], ids=str)
def test_an_exported_network_is_folded_and_describes_itself(tmp_path, options):
    model = create_model(num_classes=3, **options)
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.normal_(layer.bias, 0, 0.3)
            layer.momentum = 1
    model(torch.randn(4, 3, 64, 96))
    info = ModelInfo(options=options, size=(64, 96), refine="safe", strength=(0, 1, 2))
    save_model(model, info, tmp_path / "m.safetensors")
    export(tmp_path / "m.safetensors", tmp_path / "m.onnx", size=(70, 90), sensitivity=1)
    assert 0 not in sorting(onnx.load(tmp_path / "m.onnx"))
    graph = onnx.load(tmp_path / "m.onnx").graph
    assert {node.domain for node in graph.node} == {""}
    assert not {node.op_type for node in graph.node} & {"BatchNormalization"}
    turns = [node.attribute[0].ints for node in graph.node if node.op_type == "Transpose"]
    assert [0, 2, 1, 3, 4] not in map(list, turns)  # the shuffle
    assert sum(tuple(w.dims[2:]) == (1, 21) for w in graph.initializer) == 3 * (not options)
    assert str(ROOT).encode() not in (tmp_path / "m.onnx").read_bytes()
    expected = Segmenter(tmp_path / "m.safetensors", size=(70, 90), device="cpu")(PICTURE).scores
    for engine in ("onnxruntime", "openvino"):
        segment = Segmenter(tmp_path / "m.onnx", engine=engine)
        assert segment.info == replace(info, size=(70, 90), sensitivity=1)
        np.testing.assert_allclose(segment(PICTURE).scores, expected, atol=5e-3)


def test_a_graph_that_differs_from_its_model_is_not_saved(tmp_path, monkeypatch):
    def wrong(model, info):
        graph = onnx.load(BUNDLED_ONNX)
        last = next(w for w in graph.graph.initializer if w.name.endswith("classifier.bias"))
        last.raw_data = np.ones(3, np.float32).tobytes()
        return graph

    monkeypatch.setattr(exporting, "to_graph", wrong)
    with pytest.raises(InputError, match="differs from the model"):
        export(None, tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_the_median_of_a_large_map_is_exact_within_tensorrts_limit(tmp_path):
    class Median(nn.Module):
        def forward(self, x):
            return reference.median_pool(x)

    x = torch.randn(1, 3, 130, 120).round(decimals=2)
    torch.onnx.export(Median().eval(), (x,), tmp_path / "m.onnx", input_names=["x"], dynamo=True)
    (found,) = (
        import_onnxruntime().InferenceSession(tmp_path / "m.onnx").run(None, {"x": x.numpy()})
    )
    assert np.array_equal(found[..., 0, 0], x.flatten(2).median(2).values)
    assert 0 not in sorting(onnx.load(tmp_path / "m.onnx"))
    graph = onnx.load(tmp_path / "m.onnx").graph
    counts = {node.input[1] for node in graph.node if node.op_type == "TopK"}
    assert (
        max(onnx.numpy_helper.to_array(w)[0] for w in graph.initializer if w.name in counts) == 3840
    )


def test_int8_reports_what_it_costs(tmp_path, usvs):
    data, out = write_set(tmp_path / "data"), tmp_path / "m.onnx"
    status, text, _ = usvs("export", "bundled", "--out", out, "--int8", data, "--size", "128x192")
    assert (status, "int8" in text, "small obstacles found" in text) == (0, True, True)
    assert sorting(onnx.load(out)) == {0}
    assert sum(node.op_type == "QuantizeLinear" for node in onnx.load(out).graph.node) > 30
    picture = scene(9).picture
    expected = Segmenter(size=(128, 192))(picture).mask
    for engine in ("onnxruntime", "openvino"):
        assert (Segmenter(out, engine=engine)(picture).mask == expected).mean() > 0.97
    assert "already exists" in usvs("export", "bundled", "--out", out)[2]


@pytest.mark.parametrize("engine", ["native", "onnxruntime", "openvino"])
def test_a_wrong_onnx_file_is_named(tmp_path, engine):
    graph, path = onnx.load(BUNDLED_ONNX), tmp_path / "m.onnx"
    for metadata, words in [
        ({}, "no 'usvs'"),
        (ModelInfo(size=(64, 64)).to_metadata(), "don't fit"),
    ]:
        onnx.helper.set_model_props(graph, metadata)
        onnx.save(graph, path)
        with pytest.raises(InputError, match=words):
            Segmenter(path, engine=engine)
    path.write_bytes(BUNDLED_ONNX.read_bytes()[:9999])
    with pytest.raises(InputError, match="not a whole ONNX"):
        Segmenter(path, engine=engine)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"model": BUNDLED_ONNX, "size": (64, 64)}, "usvs export --size"),
        ({"model": BUNDLED_ONNX, "engine": "torch"}, "is an ONNX file"),
        ({"model": "full", "engine": "openvino"}, "usvs export"),
        ({"engine": "openvino", "device": "cuda"}, "runs on the CPU"),
        ({"engine": "tvm"}, "one of auto"),
    ],
)
def test_settings_that_do_not_go_together(settings, words):
    with pytest.raises(InputError, match=words):
        Segmenter(**settings)


def test_a_gpu_takes_our_kernels_and_without_torch_the_onnx_providers(monkeypatch):
    monkeypatch.setattr(choice, "_has_gpu_driver", lambda: True)
    monkeypatch.setattr(choice, "gpu_providers", lambda: ["TensorrtExecutionProvider"])
    monkeypatch.setattr(choice.native._C, "cuda_architectures", "87")
    monkeypatch.setattr("usvs_ext.devices.why_no_cuda", lambda name: None)
    assert choice.choose(None, "auto", "auto", None)[0][1:] == ("torch", "cuda")
    monkeypatch.setattr(choice, "is_installed", lambda name: name != "torch")
    assert choice.choose(None, "auto", "auto", None) == [(BUNDLED_ONNX, "onnxruntime", "cuda")]


def test_with_no_library_the_bundled_model_still_runs(monkeypatch):
    for module in (choice, table):
        monkeypatch.setattr(module, "is_installed", lambda name: name == "native")
    assert choice.choose(None, "auto", "cpu", None, brief=True) == [(BUNDLED_ONNX, "native", "cpu")]


def test_an_install_on_a_jetson_keeps_nvidias_builds():
    needs = {need.name: need for need in map(Requirement, requires("usvs-ext"))}
    assert "2.5.0a0+872d972e41.nv24.08" in needs["torch"].specifier
    assert "1.26.4" in needs["numpy"].specifier
    wanted = needs["onnxruntime"].marker.evaluate
    assert not wanted({"platform_release": "5.15.148-tegra"})
    assert wanted({"platform_release": "6.6.51+rpt-rpi-2712"})


def test_only_float_files_sort_their_medians_for_tensorrt():
    assert [sorting(onnx.load(path)) for path in (BUNDLED_ONNX, BUNDLED_INT8)] == [{1}, {0}]


def sorting(model):
    nodes = [node for node in model.graph.node if node.op_type == "TopK"]
    return {a.i for node in nodes for a in node.attribute if a.name == "sorted"}


@pytest.mark.parametrize("engine", ["native", "onnxruntime", "openvino"])
def test_prediction_imports_no_torch_and_no_telemetry(tmp_path, engine):
    save(tmp_path / "a.png", PICTURE)
    command = ["-X", "importtime", "-m", "usvs_ext", "predict", tmp_path / "a.png", "--out", "-"]
    run = subprocess.run(
        [sys.executable, *command, "--engine", engine], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert (run.returncode, "cv2" in imported) == (0, True)
    assert not imported & {"torch", "openvino_telemetry", "matplotlib"}


def test_benchmark_times_each_stage_on_each_engine(usvs):
    status, text, _ = usvs("benchmark", "--frames", 2, "--device", "cpu")
    assert (status, text.count("network"), text.count("p95")) == (0, 4, 4)
    assert "openvino was not timed" in usvs("benchmark", "--model", "full", "--frames", 1)[1]
