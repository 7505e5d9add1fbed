"""The ``race`` fixture, which times ours against its peers and holds the ratio to a goal."""

import itertools
import sys
from pathlib import Path

import known_gaps
import pytest
import report
import torch
from timing import median_times, peak_bytes, replay_times

sys.path.append(str(Path(__file__).parents[1] / "python_tests"))  # for the peers in plain.py
ROWS = []


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", choices=["cpu", "cuda"])
    parser.addoption("--threads", default=2, type=int)
    parser.addoption("--chart", type=Path, help="draw the ratios in this SVG file")
    parser.addoption("--no-compile", action="store_true", help="leave out the torch.compile peers")
    parser.addoption("--warm-up", action="store_true", help="only fill torch.compile's cache")


@pytest.fixture(autouse=True)
def same_start(pytestconfig):
    torch.manual_seed(0)
    torch.set_num_threads(pytestconfig.option.threads)
    torch.compiler.reset()
    torch.backends.cudnn.benchmark = True


@pytest.fixture
def device(pytestconfig):
    return pytestconfig.option.device


@pytest.fixture
def on_cpu(device):
    if device != "cpu":
        pytest.skip("a goal for the CPU")


@pytest.fixture
def on_gpu(device):
    if device != "cuda":
        pytest.skip("a goal for the GPU")


@pytest.fixture
def segment():
    from usvs_ext import Segmenter

    return Segmenter()


@pytest.fixture
def fresh(tmp_path):
    return (tmp_path / f"out{i}" for i in itertools.count()).__next__


@pytest.fixture
def race(benchmark, request, device):
    name, options = request.node.name.removeprefix("test_"), request.config.option

    def run(ours, peers, goal, memory=False, replay=False):
        """``goal`` is the least ratio to the fastest peer, or a ratio for each of the peers.

        With ``replay``, a GPU also races them as CUDA graphs.
        """
        if options.no_compile:
            peers = {key: peer for key, peer in peers.items() if "compile" not in key}
        contenders = {"ours": ours, **peers}
        if options.warm_up:
            for function in contenders.values():
                function()
            pytest.skip("warmed up")
        times = median_times(contenders, device)
        own = times.pop("ours")
        benchmark.pedantic(ours, rounds=max(3, min(200, int(0.2 / own))))
        sizes = (
            [peak_bytes(f, device) for f in (ours, next(iter(peers.values())))] if memory else None
        )
        rows = [report.Row(name, own, times, sizes)]
        benchmark.extra_info.update(ours=own, peers=times, ratio=rows[0].ratio, peak_bytes=sizes)
        if replay and device == "cuda":
            times = replay_times({key: f for key, f in contenders.items() if "graphs" not in key})
            rows.append(report.Row(f"{name} replayed", times.pop("ours"), times, None))
            benchmark.extra_info.update(ours_replayed=rows[1].ours, peers_replayed=times)
        ROWS.extend(rows)
        goals = goal if isinstance(goal, dict) else dict.fromkeys(peers, goal)
        shares = {
            f"{row.name} against {key}": t / row.ours / goals.get(key, 1)
            for row in rows
            for key, t in row.peers.items()
        }
        assert sizes is None or sizes[0] < sizes[1]
        worst = min(shares, key=shares.get)
        if shares[worst] < 1:
            is_known = device == "cpu" and known_gaps.is_known(name, shares[worst])
            (pytest.xfail if is_known else pytest.fail)(f"{worst}: {shares[worst]:.0%} of {goal}")

    return run


def pytest_terminal_summary(terminalreporter, config):
    if ROWS:
        terminalreporter.write_line(report.table(ROWS))
    if ROWS and config.option.chart:
        report.draw(ROWS, config.option.chart)
