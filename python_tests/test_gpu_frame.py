"""A frame on a GPU: the fused network, the graph, and the check against the CPU.

Tests that take ``gpu`` run on the emulated one and on a real one.
"""

from concurrent.futures import ThreadPoolExecutor

import emulated_gpu
import numpy as np
import pytest
import torch
from cases import assert_near

from usvs_ext import InputError, Segmenter, devices, ops
from usvs_ext.core.model_info import BUNDLED_MODEL
from usvs_ext.data.scenes import draw_scene
from usvs_ext.engines import cuda_graph
from usvs_ext.engines.fusion import prepare_for_gpu
from usvs_ext.inference import loading
from usvs_ext.models import create_model, load_model

SMALL = {"model": BUNDLED_MODEL, "size": (64, 96), "sensitivity": 1, "refine": "safe"}
MOST_LAUNCHES = 150


def picture(seed, size=(64, 80)):
    return draw_scene(seed, size).picture


@pytest.fixture
def emulated(monkeypatch):
    monkeypatch.setattr(loading, "draw_scene", lambda: draw_scene(0, (72, 96)))
    monkeypatch.setattr("usvs_ext.inference.choice._has_gpu_driver", lambda: True)
    cuda_graph.own_stream.cache_clear()
    yield emulated_gpu.install(monkeypatch)
    cuda_graph.own_stream.cache_clear()


@pytest.fixture(params=["emulated", pytest.param("real", marks=pytest.mark.gpu)])
def gpu(request):
    return request.getfixturevalue("emulated") if request.param == "emulated" else None


def assert_same(result, expected):
    assert_near(*([torch.from_numpy(r.scores)] for r in (result, expected)), 0.02)
    assert (result.mask == expected.mask).mean() > 0.98


def seasoned(name, **options):
    """A network whose BatchNorms have seen data, so that its maps are of the usual size."""
    model = create_model(name, 5, **options)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
            torch.nn.init.constant_(layer.bias, 2)  # clear of ReLU's kink, which magnifies rounding
    with torch.no_grad():
        model(torch.randn(4, 3, 49, 70))
    return model.eval()


NETWORKS = {
    "bundled": load_model,
    "full": lambda: load_model("full"),
    "stand-ins": lambda: seasoned("usvs-net", gcsa="se", mecs="cbam", cse="off", triplet="off"),
    "resnet": lambda: seasoned("deeplabv3+", encoder="resnet10t"),
    "mobilenetv3": lambda: seasoned("fcn", encoder="mobilenetv3_small_050"),
}


@pytest.mark.parametrize("name", NETWORKS)
@torch.no_grad()
def test_fusing_changes_nothing(gpu, name):
    model, x = NETWORKS[name](), torch.randn(1, 3, 49, 70)
    expected, device = model.scores(x), devices.numbered_gpu("cuda")
    if gpu:
        gpu.always()
    with ops.prefer_own_kernels():
        found = prepare_for_gpu(model, device).scores(x.to(device, torch.float16))
    assert_near([found], [expected], loading.LOGIT_TOLERANCE)


@pytest.mark.parametrize("refine", ["safe", "off"])
def test_replay_follows_changing_frames_and_sizes(gpu, refine):
    on_gpu, on_cpu = (Segmenter(**SMALL | {"refine": refine}, device=d) for d in ("cuda", "cpu"))
    frames = [picture(seed, (64, 80) if seed % 2 else (90, 70)) for seed in range(6)]
    results = [on_gpu(frame) for frame in frames]
    for frame, result in zip(frames, results, strict=True):
        assert_same(result, on_cpu(frame))
    assert not gpu or [graph.replays for graph in gpu.graphs] == [2, 2, 2]


def test_an_unusable_frame_leaves_nothing_for_the_next(gpu):
    segment = Segmenter(**SMALL, device="cuda")
    first, _, black, again = map(segment, [picture(0), picture(1), 0 * picture(1), picture(0)])
    assert (black.status, black.mask.min()) == ("unusable", 255)
    assert np.array_equal(first.mask, again.mask)


def test_threads_under_inference_mode_get_their_own_frames(gpu):
    shared = Segmenter(**SMALL, device="cuda")
    segmenters = [shared, shared, Segmenter(**SMALL, device="cuda")]
    on_cpu = Segmenter(**SMALL, device="cpu")

    @torch.inference_mode()
    def work(i):
        frames = [picture(3 * i + k) for k in range(3)]
        return [segmenters[i](frame) for frame in frames]

    with ThreadPoolExecutor(3) as pool:
        for results in list(pool.map(work, range(3))):
            for result in results:
                assert_same(result, on_cpu(result.image))


def test_only_the_last_sizes_keep_their_graphs(emulated):
    double = cuda_graph.Graphed(lambda x: [2 * x], torch.device("cpu"))
    for length in [1, 1, 2, 3, 4, 5, 1, 1, 1]:
        values = np.random.default_rng().random(length)
        with double.start(values) as finish:
            assert np.array_equal(finish()[0], 2 * values)
    assert [graph.replays for graph in emulated.graphs] == [1, 2]


def test_the_emulated_capture_forbids_waiting(emulated):
    graphed = cuda_graph.Graphed(lambda x: [x * x.item()], torch.device("cpu"))
    with pytest.raises(AssertionError, match="waits for the GPU"):
        for _ in range(2):
            with graphed.start(np.ones(1)):
                pass


def test_a_frame_takes_few_launches(emulated):
    Segmenter(**SMALL, device="cuda")
    assert 100 < emulated.graphs[0].launches <= MOST_LAUNCHES


@pytest.mark.gpu
@pytest.mark.parametrize("size", [(384, 512), (1080, 1920)], ids=str)
def test_the_bundled_model_as_users_get_it(size):
    segment, frame = Segmenter(refine="safe"), picture(1, size)
    assert (segment.engine, segment.device) == ("torch", "cuda")
    for _ in range(2):
        assert_same(
            segment(frame),
            Segmenter(BUNDLED_MODEL, engine="torch", device="cpu", refine="safe")(frame),
        )
    with torch.profiler.profile() as profile:
        segment(frame)
    on_gpu = [event.name for event in profile.events() if event.device_type.name == "CUDA"]
    launches = [name for name in on_gpu if not name.startswith("Memcpy")]
    assert 100 < len(launches) <= MOST_LAUNCHES


def skip_the_clamp(name, arguments):
    if name != "depthwise_layer":
        return arguments
    settings = emulated_gpu.module().LayerSettings(1, 1, -6, 6, False, 1)
    keeps_size = arguments[1][2] == arguments[-1][2]
    return (*arguments[:-2], settings, arguments[-1]) if keeps_size else arguments


def lose_the_superpixels(name, arguments):
    if name != "recolor":
        return arguments
    return *arguments[:3], emulated_gpu.module().RecolorSettings(2, 9, 1, [], [], []), arguments[4]


def run_out_of_memory(name, arguments):
    raise torch.OutOfMemoryError("CUDA out of memory.\nSome advice")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (skip_the_clamp, "logits for a test frame"),
        (lose_the_superpixels, "mask of a test frame"),
        (run_out_of_memory, "out of memory.$"),
    ],
)
def test_a_gpu_that_goes_wrong_is_never_used(emulated, logged, fault, words):
    emulated.kernels.spoil = fault
    with pytest.raises(InputError, match=f"can't use cuda: .*{words}"):
        Segmenter(**SMALL, device="cuda")
    segment = Segmenter(**SMALL)
    assert segment.device == "cpu"
    assert np.array_equal(
        segment(picture(0)).mask, Segmenter(**SMALL, device="cpu")(picture(0)).mask
    )
    assert len(logged) == 1 and "running on the CPU" in logged[0]


def test_a_graph_that_repeats_an_old_frame_is_never_used(emulated, monkeypatch):
    monkeypatch.setattr(emulated_gpu.Graph, "replay", lambda graph: None)
    with pytest.raises(InputError, match="logits for a test frame"):
        Segmenter(**SMALL, device="cuda")


def test_a_build_for_another_gpu_is_found_out(emulated, logged, monkeypatch):
    def refuse(x):
        raise RuntimeError("usvs-ext: CUDA error: no kernel image is available")

    monkeypatch.setattr(ops, "median_pool", refuse)
    assert devices.pick_device("auto").type == "cpu"
    assert Segmenter().engine == "native"
    assert [("no kernel image" in line) for line in logged] == [True, True]
    with pytest.raises(InputError, match=r"can't use cuda: .* no kernel image"):
        Segmenter(device="cuda")


def test_a_bad_file_is_not_blamed_on_the_gpu(emulated, tmp_path):
    (tmp_path / "a.safetensors").write_bytes(BUNDLED_MODEL.read_bytes()[:9999])
    with pytest.raises(InputError, match=r"^[^:]* is not a whole"):
        Segmenter(tmp_path / "a.safetensors", device="cuda")
