"""The bundled model as it is deployed, against other networks on the same engines."""

import itertools
import subprocess
import sys

import drawn
import numpy as np
import plain
import pytest
import torch
from test_slic_speed import fast_slic
from timing import median_times

from usvs_ext import Segmenter, predict
from usvs_ext.data.scenes import draw_scene
from usvs_ext.engines.onnx_runtime import import_onnxruntime
from usvs_ext.engines.openvino import import_openvino
from usvs_ext.inference.stages import prepare
from usvs_ext.model_info import BUNDLED_ONNX
from usvs_ext.models import load_model

pytestmark = pytest.mark.usefixtures("on_cpu")
PICTURE = draw_scene().picture
ENGINES = ["openvino", "onnxruntime"]


def exported(model, folder):
    path = folder.mktemp("peer") / "peer.onnx"
    torch.onnx.export(
        model.eval(), (torch.zeros(1, 3, 384, 512),), path, input_names=["x"], verbose=False
    )
    return path


def running(path, engine, **settings):
    """As each engine's own manual has it."""
    threads = torch.get_num_threads()
    if engine == "openvino":
        settings |= {"INFERENCE_NUM_THREADS": threads}
        request = (
            import_openvino().Core().compile_model(path, "CPU", settings).create_infer_request()
        )
        return lambda x: request.infer([x], share_inputs=True)[0]
    options = import_onnxruntime().SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or it slows what follows
    session = import_onnxruntime().InferenceSession(path, options)
    return lambda x: session.run(None, {"x": x})[0]


@pytest.fixture(scope="module")
def plain_onnx(tmp_path_factory):
    def pool(x):
        cells = x.flatten(2)
        lower = cells.topk((cells.shape[2] + 1) // 2, largest=False, sorted=False).values
        return x.mean((2, 3), True), x.amax((2, 3), True), lower.amax(2)[..., None, None]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plain, "pool", pool)
        return exported(plain.copy_weights(plain.USVSNet(), load_model("full")), tmp_path_factory)


@pytest.fixture(scope="module")
def deeplab_onnx(tmp_path_factory):
    smp = pytest.importorskip("segmentation_models_pytorch")
    return exported(
        smp.DeepLabV3Plus("mobilenet_v2", encoder_weights=None, classes=3), tmp_path_factory
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_deployed_frame(race, plain_onnx, engine):
    segment = Segmenter(engine=engine)
    image = prepare(PICTURE, segment.info)  # the peers get this, and their votes, for nothing

    def route(run):
        return lambda: (run(image), fast_slic(PICTURE, 2000))

    peers = {f"{name} + fast-slic": route(running(plain_onnx, name)) for name in ENGINES}
    race(lambda: segment(PICTURE).obstacles, peers, 2)


@pytest.mark.parametrize("engine", ENGINES)
def test_compact_network(race, deeplab_onnx, engine):
    segment = Segmenter(BUNDLED_ONNX, engine=engine, refine="off")  # in float, as the peer is
    settings = {"INFERENCE_PRECISION_HINT": "f32"} if engine == "openvino" else {}
    run, image = running(deeplab_onnx, engine, **settings), prepare(PICTURE, segment.info)
    # The peer's graph includes its last resize, so ours is timed to the full mask.
    race(lambda: segment(PICTURE), {"DeepLabV3+": lambda: run(image)}, 2)


def test_one_picture_process(race, tmp_path):
    drawn.save(tmp_path / "a.jpg", PICTURE)
    runs = itertools.count()

    def python(*arguments):
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    import_onnxruntime()  # which turns its telemetry off for the children too
    imports = {"floor: imports": lambda: python("-c", "import cv2, onnxruntime")}
    (floor,) = median_times(imports, "cpu").values()
    command = "-m", "usvs_ext", "predict", tmp_path / "a.jpg", "--out"
    race(lambda: python(*command, tmp_path / str(next(runs))), imports, floor / (1.5 * floor + 0.5))


def test_video_1080p(race, tmp_path):
    wide, segment, runs = draw_scene(0, (1080, 2400)).picture, Segmenter(), itertools.count()
    frames = [np.ascontiguousarray(wide[:, x : x + 1920]) for x in range(0, 480, 12)]
    video = drawn.write_video(tmp_path / "a.mp4", frames, 30)
    race(
        lambda: predict(video, tmp_path / str(next(runs)), segment, overlays=False),
        {"floor: Segmenter": lambda: [segment(frame).status for frame in frames]},
        0.7,
    )
