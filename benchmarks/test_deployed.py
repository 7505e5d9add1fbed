"""The bundled model as it is deployed, against other engines and other networks."""

import itertools
import subprocess
import sys
import timeit
from functools import partial

import cv2
import drawn
import numpy as np
import plain
import pytest
import torch
from test_slic_speed import fast_slic
from timing import median_times

from usvs_ext import Camera, Segmenter, predict
from usvs_ext.core.frame import Frame, Tilt
from usvs_ext.core.model_info import BUNDLED_INT8, BUNDLED_ONNX
from usvs_ext.data.scenes import draw_scene
from usvs_ext.engines.onnx_runtime import import_onnxruntime
from usvs_ext.engines.openvino import import_openvino
from usvs_ext.inference.stages import prepare
from usvs_ext.models import load_model
from usvs_ext.runtime.loop import follow
from usvs_ext.runtime.update import Origin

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
    name = session.get_inputs()[0].name
    return lambda x: session.run(None, {name: x})[0]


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


def script(run, picture, info):
    """What people write round an engine: resize, normalise, run, resize the logits, argmax."""
    gain, offset = np.float32(info.levels())

    def segment():
        small = cv2.resize(picture, info.size[::-1], interpolation=cv2.INTER_AREA)
        planes = [p * g + o for p, g, o in zip(cv2.split(small), gain, offset, strict=True)]
        scores = run(np.stack(planes)[None])[0]
        return cv2.resize(scores.transpose(1, 2, 0), picture.shape[1::-1]).argmax(2)

    return segment


def best_settings(path):
    """Each outside engine on a file, with OpenVINO both at its default precision and in float32."""
    return {
        "OpenVINO": running(path, "openvino", PERFORMANCE_HINT="LATENCY"),
        "OpenVINO f32": running(path, "openvino", INFERENCE_PRECISION_HINT="f32"),
        "ONNX Runtime": running(path, "onnxruntime"),
    }


@pytest.mark.parametrize("size", [(384, 512), (719, 1277), (1080, 1920)], ids=str)
def test_same_network_to_mask(race, size):
    picture, segment = draw_scene(0, size).picture, Segmenter()
    engines = best_settings(BUNDLED_INT8)
    peers = {
        f"script on {name}": script(run, picture, segment.info) for name, run in engines.items()
    }
    race(lambda: segment(picture), peers, 2)


def test_same_network_alone(race):
    segment = Segmenter()
    image = prepare(PICTURE, segment.info)
    peers = {name: partial(run, image) for name, run in best_settings(BUNDLED_INT8).items()}
    race(partial(segment.pipeline.engine.run, image), peers, 1.5)


@pytest.mark.parametrize("size", [(384, 512), (1080, 1920)], ids=str)
def test_loop_with_a_new_attitude_on_every_frame(race, size):
    """The floor is the frame to a record with no camera, so it lacks the horizon and the scan."""
    picture, plain, tilts = draw_scene(0, size).picture, Segmenter(), itertools.count()
    segment, origin = Segmenter(camera=Camera(2, fov=80)), Origin("bow")

    def feed():
        while True:
            yield origin, Frame(lambda: picture, tilt=Tilt(4 + next(tilts) % 99 / 99, 0.2, True))

    updates = follow(feed(), segment)
    race(
        lambda: next(updates).to_dict(),
        {"floor: no camera": lambda: plain(picture).to_dict()},
        1 / 1.15,
    )


def test_frame_on_a_busy_machine(capsys):
    segment = Segmenter()

    def times():
        return timeit.repeat(lambda: segment(PICTURE), number=1, repeat=300)

    quiet = np.median(times())
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            worst = np.percentile(times(), 95)
        finally:
            busy.kill()
    with capsys.disabled():
        print(
            f"\nquiet median {quiet * 1e3:.1f} ms; p95 beside a busy process {worst * 1e3:.1f} ms"
        )
    assert worst <= 3 * quiet


def test_paper_network_with_superpixels(race, plain_onnx):
    segment = Segmenter(refine="safe")
    image = prepare(PICTURE, segment.info)  # the peers get this, and their votes, for nothing

    def route(run):
        return lambda: (run(image), fast_slic(PICTURE, 2000))

    peers = {f"{name} + fast-slic": route(running(plain_onnx, name)) for name in ENGINES}
    race(lambda: segment(PICTURE).obstacles, peers, 2)


@pytest.mark.parametrize("engine", ENGINES)
def test_compact_network(race, deeplab_onnx, engine):
    segment = Segmenter(BUNDLED_ONNX, engine=engine)  # in float, as the peer is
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
    alone = Segmenter()  # as the other may be left with fewer threads
    race(
        lambda: predict(video, tmp_path / str(next(runs)), segment, overlays=False),
        {"floor: Segmenter": lambda: [alone(frame).status for frame in frames]},
        0.7,
    )
