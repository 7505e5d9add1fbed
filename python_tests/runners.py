"""Building the programs in runner/. As a script, which needs no torch, it builds the usual ones."""

import fcntl
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

SOURCES = Path(__file__).parent / "runner"
BUILDS = Path(__file__).parents[1] / "build" / "runners"
ARM_COMPILER = "aarch64-linux-gnu-g++"


@cache
def build(target, arm=False):
    """Build a target of runner/ if it is out of date, and say which folder it is in."""
    import pybind11

    options = [
        f"-DPython_EXECUTABLE={sys.executable}",
        f"-Dpybind11_DIR={pybind11.get_cmake_dir()}",
    ]
    if arm:
        options = ["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64"]
        options.append(f"-DCMAKE_CXX_COMPILER={ARM_COMPILER}")
    folder = BUILDS / ("arm" if arm else "native")
    tools = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # against pytest-xdist's other workers
        for step in (
            ["-S", SOURCES, "-B", folder, "-G", "Ninja", *options],
            ["--build", folder, "--target", target, "-j", str(len(os.sched_getaffinity(0)))],
        ):
            subprocess.run(["cmake", *step], check=True, env=tools)
    return folder


if __name__ == "__main__":
    for target in ("emulated", "run_cuda", "run_baseline", "run_avx2"):
        build(target)
    build("run_neon", arm=True)
