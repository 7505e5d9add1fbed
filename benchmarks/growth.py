"""Each command's time and peak memory on a set of small files, and on one ten times as large."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from usvs_ext.cli.common import print_table
from usvs_ext.data.scenes import draw_scene

COMMANDS = {  # and the smaller number of files
    "predict SET/images --out OUT": 100,
    "evaluate SET --predictions SET/masks": 1000,
    "data check SET": 1000,
    "data convert SET --out OUT": 1000,
    "train SET --out OUT --epochs 1 --size 64x96": 100,
}


def write_set(folder, count):
    for kind, pixels in zip(
        ("images", "masks"), vars(draw_scene(0, (64, 96))).values(), strict=False
    ):
        (folder / kind).mkdir(parents=True)
        Image.fromarray(pixels).save(folder / kind / "0.png")
        for i in range(1, count):
            (folder / kind / f"{i}.png").hardlink_to(folder / kind / "0.png")
    (folder / "classes.txt").write_text("obstacle\nwater\nsky\n")


def measure(command, count):
    """Seconds and megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        write_set(Path(folder, "SET"), count)
        start, words = time.perf_counter(), [sys.executable, "-m", "usvs_ext", *command.split()]
        process = subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, command
        return time.perf_counter() - start, usage.ru_maxrss >> 10


if __name__ == "__main__":
    rows = [[c, n, *measure(c, n), *measure(c, 10 * n)] for c, n in COMMANDS.items()]
    print_table(["usvs …", "files", "s", "MB", "ten times as many: s", "MB"], rows)
