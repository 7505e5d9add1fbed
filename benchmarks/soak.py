"""Memory, delay and frame rate of `usvs predict` over a live run, with every peer on loopback.

python benchmarks/soak.py [--minutes 30] [--rate 15] [--plain]

It writes records with scans. Unless --plain, it also serves an autopilot and one viewer.
"""

import json
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np
import psutil
import typer

from usvs_ext.data.scenes import draw_scene

sys.path.append(str(Path(__file__).parents[1] / "python_tests"))
import autopilot
import drawn
import rtsp

VIEWER_SECONDS = 0.2
"""As often as the page asks."""


def watch(process, page):
    """Its memory in MB, at each of a viewer's requests."""
    sizes, opener = [], urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while process.poll() is None:
        sizes.append(psutil.Process(process.pid).memory_info().rss / 1e6)
        if page:
            with suppress(OSError):
                opener.open(page, timeout=2).read()
        time.sleep(VIEWER_SECONDS)
    return sizes


def main(minutes: float = 30, rate: int = 15, plain: bool = False):
    wide, page = draw_scene(0, (384, 1024), buoys=6).picture, None
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        frames = (wide[:, x : x + 512] for x in [*range(0, 512, 4), *range(512, 0, -4)])
        camera = rtsp.Camera(drawn.write_video(folder / "loop.mp4", frames, rate), folder)
        stack.enter_context(closing(camera)).start()
        options = ["--out", folder / "out", "--seconds", 60 * minutes]
        options += ["--camera-height", 2, "--fov", 80, "--pitch", 4]
        if not plain:
            link, port = f"127.0.0.1:{rtsp.free_port()}", rtsp.free_port()
            boat = stack.enter_context(closing(autopilot.StandIn(f"udpin:{link}", (0.2, 0.1, 0))))
            options += ["--mavlink", f"udpout:{link}", "--view", port]
            page = f"http://127.0.0.1:{port}/now"
        command = [sys.executable, "-m", "usvs_ext", "predict", camera.url, *map(str, options)]
        with subprocess.Popen(command) as process:
            sizes = watch(process, page)
        results = folder / "out" / "results.jsonl"
        with results.open() as lines:
            rows = [(r["time"], r["delay"]) for r in map(json.loads, lines) if r["status"] == "ok"]
        times, delays = np.array(rows).T
        written = results.stat().st_size / len(rows)
    print(f"{len(rows)} frames, {len(rows) / np.ptp(times):.1f} a second, {written:.0f} bytes each")
    print("MB in each tenth:", *(round(part.max()) for part in np.array_split(sizes, 10)))
    median, p95 = np.percentile(delays, [50, 95])
    print(f"delay: median {1e3 * median:.0f} ms, p95 {1e3 * p95:.0f} ms ({p95 * rate:.2f} frames)")
    if not plain:
        sent = sum(message.get_type() == "OBSTACLE_DISTANCE" for message in boat.received)
        print(f"OBSTACLE_DISTANCE: {sent / (60 * minutes):.1f} a second")
    if max(sizes) > 500 or p95 * rate > 1:
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
