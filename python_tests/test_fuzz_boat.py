"""What a boat's computer reads, damaged: attitudes, bags, options, streams and ONNX graphs."""

import random
import struct

import numpy as np
import pytest
import typer
from damage import SCALE, survives, survives_damage
from drawn import ffmpeg, panning, write_video
from pymavlink.dialects.v20 import common
from test_bags import write_bag
from test_native_engine import assert_as_onnxruntime, random_network

from usvs_ext import InputError
from usvs_ext.cli import app
from usvs_ext.core.errors import DAMAGE
from usvs_ext.engines.native.program import Program
from usvs_ext.engines.native.reading import read_graph, read_weights
from usvs_ext.engines.onnx_runtime import import_onnxruntime
from usvs_ext.media.sources import find_sources
from usvs_ext.navigation.attitude_log import AttitudeLog


def read_attitudes(path):
    log = AttitudeLog.read(path)
    for time in (0, 0.15, 100.1):
        tilt = log.tilt_at(time)
        assert isinstance(tilt, str) or np.isfinite([tilt.pitch, tilt.roll]).all()


def read_frames(path, topic=None):
    found, missing = find_sources([path], topic)
    assert not missing
    for frame in (frame for source in found for frame in source.frames()):
        assert frame.pixels().shape[2] == 3 and frame.time >= 0


@pytest.mark.parametrize("header", ["time,pitch,roll,heading", "TimeUS,Roll,Pitch,Yaw"])
def test_attitude_tables(tmp_path, header):
    (tmp_path / "a.csv").write_text(f"{header}\n0,1.5,2,359\n0.1,1,-2,1\n0.2,0.5,0,3\n0.3,0,0,4\n")
    survives_damage(tmp_path / "a.csv", read_attitudes, 200)


def test_telemetry_logs(tmp_path):
    codec = common.MAVLink(None, 1, 1)
    packets = [codec.attitude_encode(0, 0.05, i / 10, 3, 0, 0, 0).pack(codec) for i in range(4)]
    stamped = [struct.pack(">Q", 10**8 + i * 10**5) + packet for i, packet in enumerate(packets)]
    (tmp_path / "a.tlog").write_bytes(b"".join(stamped))
    survives_damage(tmp_path / "a.tlog", read_attitudes, 200)


@pytest.mark.parametrize(
    ("kind", "suffix"), [("ros1", "bag"), ("sqlite3", "db3"), ("mcap", "mcap")]
)
def test_bags(tmp_path, kind, suffix):
    write_bag(tmp_path / ("a.bag" if kind == "ros1" else "a"), kind)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    survives_damage(path, lambda path: (read_frames(path, "jpeg"), read_attitudes(path)), 10)


def test_options_files(tmp_path):
    predict = typer.main.get_command(app).commands["predict"]

    def parse(path):
        try:
            predict.make_context("predict", ["--config", str(path)])
        except typer.BadParameter as error:
            raise InputError(error.format_message()) from error

    (tmp_path / "boat.yaml").write_text(
        "sources: [a.mp4]\ncamera-height: 1.2\nposition: [0.8, 0]\nhull: ~/hull.png\n"
        "model: boat.onnx\nsize: 96x128\nview: 8080\nappend: true\nformat_version: 1\n"
    )
    survives_damage(tmp_path / "boat.yaml", parse, 200)


@pytest.mark.parametrize("codec", ["libx264 -bf 2", "libx265 -x265-params log-level=none", "mjpeg"])
def test_streams_with_many_keyframes(tmp_path, codec):
    plain = write_video(tmp_path / "plain.mp4", panning(12))
    path = ffmpeg("-i", plain, f"-c:v {codec} -g 4", tmp_path / "a.mkv")
    survives_damage(path, read_frames, 15)


def rewired(seed):
    """A network with one input, setting or constant changed, as a foreign file might have it."""
    chance, (model, image) = random.Random(seed), random_network(seed)
    nodes, weights = model.graph.node, model.graph.initializer
    node, odd = chance.choice(nodes), chance.choice([-1, 0, 1, 2, 3, 7, 40, 2**31, 2**40])
    kind = chance.randrange(4)
    if kind == 0:
        node.input[chance.randrange(len(node.input))] = chance.choice(nodes).output[0]
    elif kind == 1:
        node.input[chance.randrange(len(node.input))] = chance.choice(weights).name
    elif kind == 2:
        node.op_type = chance.choice(nodes).op_type
    else:
        setting = chance.choice([setting for node in nodes for setting in node.attribute])
        setting.i, setting.ints[:] = odd, [odd] * len(setting.ints)
    return model, image


def test_a_rewired_graph_is_refused_or_runs_as_on_onnxruntime(cpu_device):
    def run(seed):
        model, image = rewired(seed)
        try:
            program = Program(
                read_graph(model.graph, read_weights(model.graph), image.shape[2:]), 1
            )
        except DAMAGE as error:
            raise InputError(repr(error)) from error
        program(image)
        try:
            import_onnxruntime().InferenceSession(model.SerializeToString()).run(
                None, {"image": image}
            )
        except Exception:  # its errors share no type. With no answer, the sanitizers are the test
            return
        assert_as_onnxruntime(model, image, 1, tolerance=1e-2)

    survives(run, range(20 * SCALE))
