"""The command when it is killed, runs out of room, may not write, or is given far too much."""

import json
import os
import struct
import subprocess
import sys
import time
import zlib

import av
import pytest
from drawn import scene, write_labelme, write_pairs, write_set, write_video
from PIL import Image

from usvs_ext.preparing.convert import convert

LIMITED = """
import resource, runpy, sys
resource.setrlimit(getattr(resource, sys.argv.pop(1)), (int(sys.argv.pop(1)),) * 2)
runpy.run_module("usvs_ext", run_name="__main__")
"""


def limited(kind, most, *arguments):
    command = [sys.executable, "-c", LIMITED, kind, str(most), *map(str, arguments)]
    few_threads = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=few_threads, timeout=60)
    assert "Traceback" not in done.stderr
    return done.returncode, done.stderr


def kill_when(condition, *arguments):
    with subprocess.Popen([sys.executable, "-m", "usvs_ext", *map(str, arguments)]) as process:
        while not condition():
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()


@pytest.fixture
def video(tmp_path):
    return write_video(tmp_path / "trip.mp4", [scene(i % 8).picture for i in range(400)])


def test_a_killed_prediction_leaves_whole_records_masks_and_video(tmp_path, video):
    out = tmp_path / "out"
    kill_when((out / "masks" / "trip" / "000090.png").exists, "predict", video, "--out", out)
    records = [json.loads(line) for line in (out / "results.jsonl").read_text().splitlines()]
    assert len(records) >= 90
    assert all(Image.open(out / record["mask"]).convert("L").size == (96, 64) for record in records)
    with av.open(out / "overlays" / "trip.mp4") as overlay:
        assert sum(1 for _ in overlay.decode()) >= 40


def test_a_killed_conversion_is_not_taken_for_a_set_and_can_be_run_again(tmp_path, usvs):
    write_pairs(tmp_path / "set", ["a"])
    for i in range(400):
        for kind in ("images", "masks"):
            (tmp_path / "set" / kind / f"{i}.png").hardlink_to(tmp_path / "set" / kind / "a.png")
    command = "data", "convert", tmp_path / "set", "--classes", "a,b,c", "--out", tmp_path / "out"
    kill_when(lambda: any(tmp_path.glob("out/**/masks/5.png")), *command)
    assert usvs("data", "check", tmp_path / "out")[0] == 2
    assert usvs(*command)[0] == 0
    assert len(list((tmp_path / "out" / "masks").iterdir())) == 401


def test_the_frames_of_a_killed_run_keep_their_times(tmp_path, video):
    out, options = tmp_path / "out", ["--every", 0, "--max-ssim", 1, "--min-sharpness", 0]
    kill_when((out / "trip_000010.jpg").exists, "data", "frames", video, "--out", out, *options)
    assert ",9,0.9,kept,,trip_000009.jpg" in (out / "frames.csv").read_text()


def test_a_failed_conversion_leaves_nothing(tmp_path):
    def fail(done, note):
        raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        convert(write_set(tmp_path / "set"), tmp_path / "out", on_step=fail)
    assert not list((tmp_path / "out").iterdir())


def test_with_no_room_the_records_so_far_are_whole(tmp_path, video):
    status, errors = limited("RLIMIT_FSIZE", 20_000, "predict", video, "--out", tmp_path / "out")
    assert (status, "too large" in errors) == (2, True)
    lines = (tmp_path / "out" / "results.jsonl").read_text().splitlines()
    assert [json.loads(line)["frame"] for line in lines] == list(range(len(lines))) != []


@pytest.mark.parametrize(
    "command",
    [
        "predict set --out locked/a",
        "demo --out locked",
        "train set --out locked/a/b",
        "evaluate set --out locked/a",
        "export bundled --out locked/a.onnx",
        "data frames trip.mp4 --out locked/a",
        "data convert set --out locked/a",
        "data split set --out locked/a",
        "data check set --sheet locked/a.png",
    ],
)
def test_a_place_that_may_not_be_written_is_refused(tmp_path, monkeypatch, usvs, command):
    monkeypatch.chdir(tmp_path)
    write_set(tmp_path / "set", 2, 1), (tmp_path / "locked").mkdir()
    write_video(tmp_path / "trip.mp4", [scene(0).picture])
    # No mode keeps root out, and CI runs as root.
    monkeypatch.setattr(
        os, "access", lambda path, mode: not (mode & os.W_OK and "locked" in str(path))
    )
    status, _, errors = usvs(*command.split())
    assert (status, "no permission" in errors) == (2, True)
    assert not list((tmp_path / "locked").iterdir())


def claim_size(path, width, height):
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", width, height)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("command", "swollen", "words"),
    [
        ("predict masks/a.png --out out", "masks/a.png", "100 megapixels"),
        ("predict images --out out --hull masks/a.png", "masks/a.png", "100 megapixels"),
        ("data check . --classes a,b,c", "masks/a.png", "100 megapixels"),
        ("predict shapes/a.jpg --out out", "shapes/a.jpg", "limit of 1024 MB"),
        ("data check shapes", "shapes/a.json", "limit of 256 MB"),
        ("data check .", "classes.txt", "limit of 64 MB"),
        ("data check .", "dataset.yaml", "limit of 1 MB"),
        ("predict images --out out --camera-height 2 --calibration c", "c", "limit of 4 MB"),
        ("predict images --out out --model m.onnx", "m.onnx", "limit of 2048 MB"),
        ("predict images --out out --size 4097x64", None, "32 to 4096"),
        ("data check . --classes " + ",".join(f"c{i}" for i in range(256)), None, "2 to 255"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_input_past_a_limit_is_refused_in_little_memory(
    tmp_path, monkeypatch, command, swollen, words
):
    monkeypatch.chdir(tmp_path)
    write_pairs(tmp_path, ["a"])
    write_labelme(tmp_path / "shapes" / "a.json", [("water", "point", [[1, 1]])])
    if swollen == "masks/a.png":
        claim_size(tmp_path / swollen, 12_000, 12_000)
    elif swollen:
        with (tmp_path / swollen).open("ab") as file:
            file.truncate(8 << 30)  # a hole, which takes no room
    status, errors = limited("RLIMIT_DATA", 600 << 20, *command.split())
    assert (status, words in errors) == (2, True), errors


@pytest.mark.parametrize(
    "message",
    [
        "CUDA out of memory. Tried to allocate 20.00 MiB",
        "usvs-ext: CUDA error: out of memory",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
    ],
)
def test_a_full_gpu_ends_in_a_message(usvs, monkeypatch, tmp_path, message):
    def fail(*arguments):
        raise RuntimeError(message)

    monkeypatch.setattr("usvs_ext.inference.stages.prepare", fail)
    status, _, errors = usvs("demo", "--out", tmp_path / "demo", "--device", "cpu")
    assert (status, errors.startswith("usvs: the GPU is out of memory")) == (2, True)
