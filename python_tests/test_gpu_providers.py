"""ONNX Runtime on a GPU, played by a mock that computes on the CPU and fails as real builds do."""

import json
from pathlib import Path

import pytest
from drawn import save, scene

from usvs_ext import InputError, Segmenter
from usvs_ext.core.model_info import BUNDLED_INT8, BUNDLED_ONNX
from usvs_ext.engines.onnx_runtime import CPU, CUDA, TENSORRT, import_onnxruntime
from usvs_ext.inference import choice


class Machine:
    def __init__(self):
        self.broken, self.error, self.sessions = set(), 0, []


@pytest.fixture
def machine(monkeypatch, tmp_path):
    ort, machine = import_onnxruntime(), Machine()

    class Session(ort.InferenceSession):
        """As in version 1.19, which has no ``enable_fallback`` argument."""

        def __init__(self, path, options, providers, **ignored):
            super().__init__(path, options, [CPU])
            self.on = dict(p for p in providers if p != CPU)
            if TENSORRT in machine.broken & self.on.keys():
                print("EP Error: falling back and retrying")
                self.on = {CUDA: {"device_id": 0}}
            self.on = {name: own for name, own in self.on.items() if name not in machine.broken}

        def get_providers(self):
            return [*self.on, CPU]

        def run(self, *arguments):
            machine.sessions.append(self.on)
            return [super().run(*arguments)[0] + machine.error * bool(self.on)]

    monkeypatch.setattr(ort, "InferenceSession", Session)
    monkeypatch.setattr(ort, "get_available_providers", lambda: [TENSORRT, CUDA, CPU])
    monkeypatch.setattr(choice, "_has_gpu_driver", lambda: True)
    monkeypatch.setattr(choice, "is_installed", lambda name: name == "onnxruntime")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return machine


def test_tensorrt_runs_in_half_precision_with_a_cache_for_each_file(machine, tmp_path):
    folders = []
    for source in (BUNDLED_ONNX, BUNDLED_INT8, BUNDLED_ONNX):
        (tmp_path / "boat.onnx").write_bytes(source.read_bytes())
        assert Segmenter(tmp_path / "boat.onnx").device == "cuda"
        options = machine.sessions[-1][TENSORRT]
        assert options["trt_fp16_enable"] and options["trt_engine_cache_enable"]
        folders.append(Path(options["trt_engine_cache_path"]))
    assert folders[0] == folders[2] != folders[1]
    assert folders[0].is_dir() and folders[0].is_relative_to(tmp_path / "cache")


def test_missing_tensorrt_keeps_stdout_clean_and_the_gpu_that_was_asked_for(
    machine, usvs, tmp_path, logged
):
    machine.broken = {TENSORRT}
    save(tmp_path / "in" / "a.png", scene(0).picture)
    status, text, _ = usvs("predict", tmp_path / "in", "--out", "-", "--device", "cuda:1")
    assert (status, json.loads(text)["status"]) == (0, "ok")
    assert machine.sessions[-1] == {CUDA: {"device_id": 1}}
    assert len(logged) == 1 and "TensorRT is not used" in logged[0]


def test_a_few_pictures_build_no_plan(machine):
    assert Segmenter(brief=True).device == "cpu"
    assert Segmenter(brief=True, device="cuda").device == "cuda"
    assert not [session for session in machine.sessions if TENSORRT in session]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"broken": {TENSORRT, CUDA}}, "can't start CUDAExecutionProvider"),
        ({"error": 1}, "up to 1 from the CPU's"),
        ({"error": float("nan")}, "not finite"),
    ],
)
def test_a_gpu_that_fails_or_differs_is_not_used(machine, logged, fault, words):
    vars(machine).update(fault)
    segment = Segmenter()
    assert (segment.device, segment.path) == ("cpu", BUNDLED_ONNX)
    assert words in logged[-1]
    with pytest.raises(InputError, match=f"can't use cuda: .*{words}"):
        Segmenter(device="cuda")
