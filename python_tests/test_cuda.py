"""What is particular to the CUDA kernels: their build, their barriers and the choice of route."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import backends
import pytest
import torch
from cases import CASES, TOLERANCES, assert_matches_reference, assert_near, convert

from usvs_ext import native, ops, reference
from usvs_ext.ops import launch, routes

CSRC = Path(__file__).parents[1] / "csrc"
CROSS = next(case for case in CASES if case.op == "depthwise_cross")
ATTENTION = next(case for case in CASES if case.op == "shuffle_spatial_attention")
STATIC_SHARED_LIMIT = 48 * 1024


def check_attention(device, shape, dtype=torch.float16, layout="channels_last", hidden=None):
    c = shape[1]
    hidden = hidden or c // 4
    filters = [torch.randn(o, i, 7, 7) / (7 * i**0.5) for o, i in ((hidden, c), (c, hidden))]
    arguments = torch.randn(shape), filters[0], torch.randn(hidden), filters[1], torch.randn(c), 4
    ours = convert(arguments, device, dtype, layout=layout)
    expected = ATTENTION.reference(*convert(ours, "cpu", torch.float32))
    assert_near(ATTENTION.ours(*ours), expected, max(TOLERANCES[dtype], 3e-3))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize(
    ("shape", "hidden", "layout"),
    [
        ((1, 100, 9, 17), 85, "channels_last"),
        ((5, 20, 10, 5), 3, "nchw"),
        ((1, 52, 3, 4), 33, "nchw"),
    ],
    ids=["two-tiles-of-channels", "not-split", "split"],
)
def test_fused_attention(gpu_device, dtype, shape, hidden, layout):
    check_attention(gpu_device, shape, dtype, layout, hidden)


@pytest.mark.parametrize("backend", backends.GPU)
def test_fused_attention_at_the_networks_size_on_a_large_chip(backend):
    with ExitStack() as stack:
        check_attention(backends.enter(backend, stack, MULTIPROCESSORS="132"), (1, 320, 24, 32))


def exercise_pooling():
    for size in (40, 90, 130):
        x = torch.randn(1, 9, size, size).round(decimals=1)
        ours, theirs = (
            convert([x], torch.float32, layout="channels_last", learn=True) for _ in "ab"
        )
        found, expected = ops.mean_max_median_pool(*ours), reference.mean_max_median_pool(*theirs)
        assert_near(found, expected, 1e-5)
        gradients = [
            torch.autograd.grad(sum(r).sum(), x) for r, x in ((found, ours), (expected, theirs))
        ]
        assert_near(*gradients, 1e-5)


def exercise_slic():
    images = torch.randint(256, (1, 3, 60, 70), dtype=torch.uint8)
    assert torch.equal(ops.slic(images, 300), reference.slic(images, 300))


def check_cross(device, shape, dtype=torch.float32, layout="nchw"):
    assert_matches_reference(CROSS, CROSS.arguments(*shape), device, dtype, layout)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_the_cross_over_several_tiles(gpu_device, dtype):
    check_cross(gpu_device, (2, 3, 70, 45), dtype, "channels_last")


def exercise_mecs():
    from usvs_ext.nn import MECS

    block, x = MECS(48), torch.randn(2, 48, 3, 4)
    with torch.no_grad():
        found = block(x)
        with ops.use_twins():
            assert_near([found], [block(x)], 1e-4)


EXERCISES = {
    "cross.cuh": lambda: check_cross("cpu", (1, 2, 40, 35)),
    "gate.cuh": exercise_mecs,
    "dense.cuh": exercise_mecs,
    "median_pool.cuh": exercise_pooling,
    "connect.cuh": exercise_slic,
    "attention.cuh": lambda: check_attention("cpu", (5, 36, 9, 33)),
}
BARRIERS = [
    f"{path.name}:{number}"
    for path in sorted(CSRC.glob("*/*.cuh"))
    for number, line in enumerate(path.read_text().splitlines(), 1)
    if "__syncthreads()" in line
]


@pytest.mark.parametrize("name", EXERCISES)
def test_the_exercises_pass_with_every_barrier(name):
    with ExitStack() as stack:
        backends.enter("emulated-cuda", stack)
        EXERCISES[name]()


@pytest.mark.parametrize("barrier", BARRIERS)
def test_the_emulator_notices_a_removed_barrier(barrier):
    with ExitStack() as stack, pytest.raises(AssertionError):
        backends.enter("emulated-cuda", stack, SKIP_BARRIER=barrier)
        EXERCISES[barrier.split(":")[0]]()


def test_the_emulator_notices_an_overrun():
    with ExitStack() as stack, pytest.raises(backends.RunnerDied, match="heap-buffer-overflow"):
        backends.enter("emulated-cuda", stack)
        short = torch.empty(1, 1, 1, 1)
        launch.launch("median_pool", torch.randn(2, 1, 4, 4), short, short, short)


@pytest.mark.parametrize(
    ("nvcc", "architecture"),
    [
        *(("nvcc", name) for name in ("sm_75", "sm_80", "sm_87", "sm_90", "newest")),
        (os.environ.get("USVS_NVCC_12", "nvcc-12"), "sm_87"),  # as on a Jetson Orin
    ],
)
def test_kernels_fit_each_architecture(nvcc, architecture, tmp_path):
    if not shutil.which(nvcc):
        pytest.skip(f"needs {nvcc}")
    if architecture == "newest":
        known = subprocess.check_output([nvcc, "--list-gpu-code"], text=True)
        architecture = f"sm_{max(map(int, re.findall(r'sm_([0-9]+)', known)))}"

    def compile_one(source):
        options = f"-std=c++17 -cubin -arch={architecture} -Xptxas=-v -Werror=all-warnings".split()
        command = [nvcc, *options, "-I", CSRC, source, "-o", tmp_path / source.name]
        return subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)

    with ThreadPoolExecutor() as pool:
        report = "".join(pool.map(compile_one, CSRC.glob("*/*.cu")))
    assert set(re.findall(r"(\d+) bytes (?:spill|stack frame)", report)) == {"0"}
    assert max(map(int, re.findall(r"(\d+) bytes smem", report))) <= STATIC_SHARED_LIMIT


def test_the_kernels_tests_need_only_torch_numpy_and_pytest():
    script = (CSRC.parent / "scripts" / "gpu_check.sh").read_text()
    names = re.search(r"kernel_tests=.*\{(.*)\}", script)[1].split(",")
    absent = ["av", "simplejpeg", "cv2", "PIL", "hypothesis", "skimage", "timm", "typer", "yaml"]
    program = f"import sys, pytest; sys.modules.update(dict.fromkeys({absent})); pytest.main()"
    files = [Path(__file__).with_name(f"test_{name}.py") for name in names]
    run = subprocess.run(
        [
            sys.executable,
            "-c",
            program,
            "-q",
            "-k",
            "worked and baseline and not san",
            *files,
        ],
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""},
        capture_output=True,
        text=True,
    )
    assert re.search(r"^\d+ passed, \d+ deselected", run.stdout, re.M), run.stdout + run.stderr


def test_a_build_without_cuda_says_how_to_rebuild(monkeypatch):
    monkeypatch.setattr(launch, "EMULATING", True)
    monkeypatch.setattr(native._C, "cuda_architectures", "")
    with pytest.raises(RuntimeError, match="USVS_CUDA=ON pip install"):
        ops.median_pool(torch.ones(1, 1, 2, 2))


class TestRoutes:
    @pytest.fixture(autouse=True)
    def clock(self, monkeypatch):
        self.timed, self.ran, self.capturing = [], [], False
        monkeypatch.setattr(routes, "_costs", {})
        monkeypatch.setattr(
            routes, "_measure", lambda route, _: self.timed.append(route) or route.cost
        )
        monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: self.capturing)

    def run(self, key, own_cost, own_replayed=1):
        def route(name, *cost):
            def call():
                self.ran.append(name)

            call.cost = routes.Cost(*cost)
            return call

        routes.run_faster(
            route("own", own_cost, own_replayed), route("cudnn", 2, 2), key, torch.device("cpu")
        )

    def test_each_shape_is_timed_once_and_keeps_its_winner(self):
        for key, cost in [("a", 1), ("b", 3), ("a", 9), ("b", 0)]:
            self.run(key, cost)
        assert (self.ran, len(self.timed)) == (["own", "cudnn", "own", "cudnn"], 4)

    def test_a_capture_times_nothing_and_uses_what_is_known(self):
        self.run("warm", 1)
        self.capturing = True
        self.run("warm", 1)
        self.run("cold", 1)
        assert (self.ran, len(self.timed)) == (["own", "own", "cudnn"], 2)

    @pytest.mark.parametrize(("costs", "ran"), [((1, 3), "own cudnn"), ((3, 1), "cudnn own")])
    def test_a_capture_takes_the_route_that_replays_faster(self, costs, ran):
        for self.capturing in (False, True):
            self.run("a", *costs)
        assert self.ran == ran.split()

    def test_deterministic_mode_ignores_timings(self):
        self.run("a", 1)
        with torch.backends.cudnn.flags(enabled=True, deterministic=True):
            self.run("a", 1)
            self.run("b", 1)
        assert (self.ran, len(self.timed)) == (["own", "cudnn", "cudnn"], 2)


@pytest.mark.gpu
def test_a_replays_cost_leaves_out_the_hosts():
    x = torch.zeros(1, device="cuda")
    cost = routes._measure(lambda: [x.add_(1) for _ in range(5) if sum(range(3000))], x.device)
    assert 0 < cost.replayed < cost.called


def test_float32_is_exact_when_tf32_is_off(gpu_device, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    arguments = ATTENTION.arguments(1, 16, 6, 9)
    found = ATTENTION.ours(*convert(arguments, gpu_device))
    assert_near(found, ATTENTION.reference(*convert(arguments, torch.float64)), 1e-5)


@pytest.mark.gpu
def test_ops_replay_in_a_graph_on_another_stream():
    x, images = torch.randn(2, 8, 140, 140, device="cuda"), torch.rand(1, 3, 64, 64, device="cuda")

    def work():
        return ops.median_pool(x), ops.recolor(x[:1], ops.slic(images, 50), num_superpixels=300)

    work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = work()
    x.normal_()
    images.uniform_()
    graph.replay()
    assert all(map(torch.equal, captured, work()))
