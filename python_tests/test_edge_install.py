"""The plain install, which has no torch, from an sdist, in an environment of its own."""

import os
import subprocess
import sys
from pathlib import Path

import drawn
import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.skipif(not os.environ.get("CI"), reason="downloads and builds: set CI to run it")
def test_it_predicts_and_says_what_needs_torch(tmp_path):
    def run(program, *arguments):
        environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
        command = [tmp_path / "venv" / "bin" / program, *arguments]
        environment["USVS_CUDA"] = "OFF"
        # This is about what the sdist holds, and optimising the kernels again would take minutes.
        environment["SKBUILD_CMAKE_DEFINE"] = "CMAKE_CXX_FLAGS_RELEASE=-O0"
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return done.returncode, done.stdout + done.stderr

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run(
        [sys.executable, "-m", "build", "--sdist", "--outdir", tmp_path, ROOT], check=True
    )
    (sdist,) = tmp_path.glob("*.tar.gz")
    status, text = run("pip", "install", sdist)
    assert status == 0, text
    assert run("python", "-c", "import torch")[0] == 1
    assert ".[torch]" in run("python", "-c", "import usvs_ext; usvs_ext.train")[1]
    assert run("python", "-c", "from usvs_ext import *; Segmenter")[0] == 0
    (package,) = tmp_path.glob("venv/lib/*/site-packages/usvs_ext")
    assert (package / "py.typed").exists() and (package / "_C.pyi").exists()
    assert run("usvs", "demo", "--out", "demo")[0] == 0
    assert (tmp_path / "demo" / "overlays" / "scene.jpg").exists()
    assert "native, cpu" in run("usvs", "info")[1]
    drawn.write_set(tmp_path / "set")
    assert run("usvs", "evaluate", "set", "--out", "report")[0] == 0
    assert "onnxruntime-gpu" in run("usvs", "demo", "--out", "gpu", "--device", "cuda")[1]
    assert "array to mask" in run("usvs", "benchmark", "--frames", "1")[1]
    for command in (["train", "demo"], ["export", "bundled"], ["demo", "--model", "full"]):
        status, text = run("usvs", *command, "--out", "a.onnx")
        assert (status, ".[torch]" in text) == (2, True), text
