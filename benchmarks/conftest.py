"""The ``race`` fixture, which times ours against its peers and holds the ratio to a goal."""

import sys
from pathlib import Path

import pytest
import report
import torch
from timing import median_times, peak_bytes

sys.path.append(str(Path(__file__).parents[1] / "python_tests"))  # for the peers in plain.py
ROWS = []


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", choices=["cpu", "cuda"])
    parser.addoption("--threads", default=2, type=int)
    parser.addoption("--chart", type=Path, help="draw the ratios in this SVG file")
    parser.addoption("--no-compile", action="store_true", help="leave out the torch.compile peers")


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
def race(benchmark, request, device):
    def run(ours, peers, goal, memory=False):
        """``goal`` is the least ratio to the fastest peer, or a ratio for each of the peers."""
        if request.config.option.no_compile:
            peers = {name: peer for name, peer in peers.items() if "compile" not in name}
        times = median_times({"ours": ours, **peers}, device)
        own = times.pop("ours")
        benchmark.pedantic(ours, rounds=max(3, min(200, int(0.2 / own))))
        sizes = (
            [peak_bytes(f, device) for f in (ours, next(iter(peers.values())))] if memory else None
        )
        row = report.Row(request.node.name.removeprefix("test_"), own, times, sizes)
        ROWS.append(row)
        benchmark.extra_info.update(ours=own, peers=times, ratio=row.ratio, peak_bytes=sizes)
        goals = goal if isinstance(goal, dict) else dict.fromkeys(times, goal)
        short = {
            name: round(t / own, 2) for name, t in times.items() if t / own < goals.get(name, 1)
        }
        assert not short, f"short of {goal}"
        assert sizes is None or sizes[0] < sizes[1]

    return run


def pytest_terminal_summary(terminalreporter, config):
    if ROWS:
        terminalreporter.write_line(report.table(ROWS))
    if ROWS and config.option.chart:
        report.draw(ROWS, config.option.chart)
