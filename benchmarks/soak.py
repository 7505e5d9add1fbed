"""Memory and delay of `usvs predict` over a long live run, from an RTSP server on loopback.

python benchmarks/soak.py [--minutes 30] [--rate 15]
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import typer

from usvs_ext.data.scenes import draw_scene

sys.path.append(str(Path(__file__).parents[1] / "python_tests"))
import drawn
import rtsp


def main(minutes: float = 30, rate: int = 15):
    wide = draw_scene(0, (384, 1024), buoys=6).picture
    with tempfile.TemporaryDirectory() as name:
        folder, sizes = Path(name), []
        video = drawn.write_video(
            folder / "loop.mp4", (wide[:, x : x + 512] for x in range(0, 512, 8)), rate
        )
        with closing(rtsp.Camera(video, folder)) as camera:
            camera.start()
            command = [
                sys.executable,
                "-m",
                "usvs_ext",
                "predict",
                camera.url,
                "--out",
                folder / "out",
            ]
            command += ["--seconds", str(60 * minutes), "--camera-height", "2", "--fov", "80"]
            with subprocess.Popen(command) as process:
                while process.poll() is None:
                    sizes.append(psutil.Process(process.pid).memory_info().rss / 1e6)
                    time.sleep(1)
        results = folder / "out" / "results.jsonl"
        with results.open() as lines:
            delays = [r["delay"] for r in map(json.loads, lines) if r["delay"] is not None]
        written = results.stat().st_size / len(delays)
    print(f"{len(delays)} frames of {60 * minutes * rate:.0f}, {written:.0f} bytes each")
    print(
        "MB in each tenth of the run:", *(round(part.max()) for part in np.array_split(sizes, 10))
    )
    median, p95 = np.percentile(delays, [50, 95])
    print(f"delay: median {1e3 * median:.0f} ms, p95 {1e3 * p95:.0f} ms ({p95 * rate:.2f} frames)")
    if max(sizes) > 500 or p95 * rate > 1:
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
