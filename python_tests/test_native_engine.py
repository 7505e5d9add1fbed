"""Our own engine, against ONNX Runtime, on every back end."""

import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from drawn import scene
from onnx import helper, numpy_helper

from usvs_ext import InputError, Segmenter, native
from usvs_ext.core.model_info import BUNDLED_INT8, BUNDLED_ONNX, ModelInfo
from usvs_ext.engines.engine import UnsupportedError
from usvs_ext.engines.native import threads as thread_counts
from usvs_ext.engines.native.program import Program
from usvs_ext.engines.native.reading import read_graph, read_weights
from usvs_ext.engines.onnx_runtime import import_onnxruntime
from usvs_ext.export.export import export
from usvs_ext.inference import loading

PICTURE = scene(1, (384, 512)).picture


class Graph:
    """Builds an ONNX model an operator at a time."""

    def __init__(self, size, seed=0):
        self.size, self.rng, self.nodes, self.weights = size, np.random.default_rng(seed), [], []

    def op(self, kind, *inputs, **settings):
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"n{len(self.nodes)}"], **settings))
        return self.nodes[-1].output[0]

    def constant(self, values):
        self.weights.append(numpy_helper.from_array(np.asarray(values), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def normal(self, *shape):
        return self.rng.standard_normal(shape, np.float32)

    def conv(self, x, inputs, outputs, sides=(1, 1), stride=1, dilation=1, group=1):
        weight = self.normal(outputs, inputs // group, *sides)
        weight /= weight[0].size ** 0.5
        pads = [side // 2 * dilation for side in sides] * 2
        settings = {"strides": [stride] * 2, "dilations": [dilation] * 2, "group": group}
        return self.op("Conv", x, weight, self.normal(outputs), pads=pads, **settings)

    def model(self, last):
        image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, *self.size])
        scores = helper.make_tensor_value_info(last, onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "test", [image], [scores], self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


def assert_as_onnxruntime(model, image, threads, tolerance=2e-3):
    session = import_onnxruntime().InferenceSession(model.SerializeToString())
    program = Program(read_graph(model.graph, read_weights(model.graph), image.shape[2:]), threads)
    for x in (
        image,
        -image,
        image,
    ):  # the first two have fewer threads, and leave other rows in memory
        (expected,) = session.run(None, {"image": x})
        atol = tolerance * np.abs(expected).max()
        np.testing.assert_allclose(program(x), expected, rtol=0, atol=atol)


def random_network(seed):
    """Blocks of every kind, of odd widths, whose maps are read again by later blocks."""
    chance = random.Random(seed)
    g = Graph((chance.randint(3, 40), chance.randint(3, 40)), seed)
    c, size = chance.choice([5, 16, 24, 41]), [(side + 1) // 2 for side in g.size]
    x = g.conv("image", 3, c, (3, 3), stride=2)

    def sides():
        return chance.choice([(3, 3), (3, 3), (5, 5), (1, 21), (7, 1)])

    def inverted_residual():
        wide = g.op("Clip", g.conv(x, c, 2 * c), np.float32(0), np.float32(6))
        wide = g.conv(
            wide, 2 * c, 2 * c, sides(), dilation=chance.choice([1, 1, 2, 6]), group=2 * c
        )
        return g.op("Add", g.conv(g.op("Clip", wide, np.float32(0), np.float32(6)), 2 * c, c), x)

    def down_and_up():
        small = g.op("Relu", g.conv(x, c, c, (3, 3), stride=2, group=c))
        large = g.op("Resize", small, "", "", [1, c, *size], mode="linear")
        joined = g.op("Concat", x, large, g.op("Relu", x), axis=1)
        return g.conv(joined, 3 * c, c, sides(), dilation=chance.choice([1, 2]))

    def gate():
        means = g.op("ReduceMean", x, chance.choice([[2], [3], [2, 3]]))
        return g.op("Mul", g.op("Sigmoid", g.conv(g.op("HardSwish", means), c, c)), x)

    def ramp():
        return g.op("Add", g.op("Add", x, g.normal(c, size[0], 1)), g.op("ReduceMax", x, [2, 3]))

    for block in chance.sample([inverted_residual, down_and_up, gate, ramp] * 2, 6):
        x = block()
    return g.model(g.conv(x, c, 3)), g.normal(1, 3, *g.size)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_random_networks(cpu_device, threads, count):
    threads(count)
    for seed in range(6):
        assert_as_onnxruntime(*random_network(10 * count + seed), count)


@pytest.fixture(scope="module")
def small_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "small.onnx"
    export("bundled", path, size=(70, 90))
    return path


def test_an_exported_model(cpu_device, small_file):
    image = np.random.default_rng(0).standard_normal((1, 3, 70, 90), np.float32)
    assert_as_onnxruntime(onnx.load(small_file), image, 2)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_sums_never_overflow_at_any_scale(cpu_device, scale):
    g = Graph((4, 9))
    wide = g.op("Conv", "image", np.ones((700, 3, 1, 1), np.float32))
    last = g.op("Conv", wide, np.ones((2, 700, 3, 3), np.float32), pads=[1] * 4)
    assert_as_onnxruntime(g.model(last), np.full((1, 3, 4, 9), scale, np.float32), 1)


def test_faint_maps_keep_their_precision(cpu_device):
    g = Graph((4, 9))
    faint = g.op("Conv", "image", g.normal(16, 3, 1, 1) / 1000)
    last = g.op("Conv", g.op("Clip", faint, np.float32(0), np.float32(6)), g.normal(3, 16, 1, 1))
    assert_as_onnxruntime(g.model(last), g.normal(1, 3, 4, 9), 1)


def damage(tmp_path, value):
    model = onnx.load(BUNDLED_ONNX)
    name = [node for node in model.graph.node if node.op_type == "Conv"][5].input[1]
    (tensor,) = (tensor for tensor in model.graph.initializer if tensor.name == name)
    tensor.raw_data = np.float32(value).tobytes() + tensor.raw_data[4:]
    onnx.save(model, tmp_path / "a.onnx")
    return tmp_path / "a.onnx"


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("engine", ["auto", "native", "openvino"])
def test_damaged_weights_are_refused(tmp_path, engine, value):
    with pytest.raises(InputError, match="NaN or infinite"):
        Segmenter(damage(tmp_path, value), engine=engine, device="cpu")


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_on_onnxruntime_they_make_the_frame_unusable(tmp_path, value):
    segment = Segmenter(damage(tmp_path, value), engine="onnxruntime", device="cpu")
    assert segment(PICTURE).status == "unusable"


def test_it_is_the_default_and_agrees_with_float(segment):
    exact = Segmenter(BUNDLED_ONNX, engine="onnxruntime", device="cpu")(PICTURE)
    assert (segment.engine, segment.path) == ("native", BUNDLED_ONNX)
    np.testing.assert_allclose(segment(PICTURE).scores, exact.scores, atol=0.02)
    assert (segment(PICTURE).mask == exact.mask).mean() > 0.9995


@pytest.mark.parametrize("path", [BUNDLED_INT8, Path(__file__).parent / "stored/v1/model.onnx"])
def test_int8_files_run_with_the_clamps_that_they_imply(path):
    ours, theirs = (Segmenter(path, engine=e, device="cpu") for e in ("native", "onnxruntime"))
    assert (ours(PICTURE).mask == theirs(PICTURE).mask).mean() > 0.995


def test_the_result_depends_on_neither_the_threads_nor_the_callers(segment, threads):
    frames = [scene(seed).picture for seed in range(6)]
    expected = [segment(frame).scores for frame in frames]
    threads(3)
    other = Segmenter(device="cpu")
    with ThreadPoolExecutor(3) as pool:
        found = [result.scores for result in pool.map(other, frames)]
    assert np.array_equal(found, expected)


@pytest.mark.parametrize(
    ("kind", "inputs", "settings"),
    [
        ("Softmax", [], {}),
        ("Conv", [np.ones((4, 4, 3, 3), np.float32)], {}),
        ("Conv", [np.ones((4, 2, 1, 1), np.float32)], {"group": 2}),
        ("Conv", [np.full((4, 4, 1, 1), np.nan, np.float32)], {}),
        ("Resize", ["", "", [1, 4, 9, 9]], {}),
        ("Resize", ["", "", [1, 4, 9, 9]], {"mode": "linear", "antialias": 1}),
        ("ReduceMean", [[1]], {}),
        ("Add", [np.ones((4, 3, 8), np.float32)], {}),
    ],
)
def test_what_it_would_get_wrong_is_refused(kind, inputs, settings):
    g = Graph((8, 8))
    model = g.model(g.op(kind, g.conv("image", 3, 4), *inputs, **settings))
    with pytest.raises(UnsupportedError):
        Program(read_graph(model.graph, read_weights(model.graph), g.size), 1)


def test_a_file_with_other_layers_goes_to_a_library(tmp_path):
    g, path = Graph((32, 32)), tmp_path / "other.onnx"
    model = onnx.shape_inference.infer_shapes(g.model(g.op("Tanh", g.conv("image", 3, 3))))
    helper.set_model_props(model, ModelInfo(size=g.size).to_metadata())
    onnx.save(model, path)
    assert Segmenter(path, device="cpu").engine in ("openvino", "onnxruntime")
    with pytest.raises(InputError, match="lacks the operator 'Tanh'"):
        Segmenter(path, engine="native")


@pytest.mark.parametrize("ours", [1, 3])
def test_on_other_processors_the_engines_are_timed(monkeypatch, ours):
    monkeypatch.setattr(native, "instruction_set", "neon")
    monkeypatch.setattr(loading, "_seconds", lambda engine: 2 if engine.has_own_threads else ours)
    assert (Segmenter(device="cpu").engine == "native") == (ours == 1)


def test_it_takes_fewer_threads_only_while_they_are_faster(monkeypatch):
    monkeypatch.setattr(thread_counts, "LEAST_PAUSE", 2)
    monkeypatch.setattr(thread_counts, "MOST_PAUSE", 4)
    now, used = [0], []
    count = thread_counts.ThreadCount(4, lambda: now[0])
    for busy in "...x..xxxxxxxxxxxx.......":

        def work(threads, busy=busy):
            used.append(str(threads))
            now[0] += 2 if threads == 2 else 5 if busy == "x" else 1

        count.run(work)
    assert "".join(used) == "2244444422442222442222444"
