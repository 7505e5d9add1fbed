"""Everywhere that the kernels can run, behind one face, so that one test serves them all.

Besides this process's CPU and GPU there are runners (see runner/): each instruction set under
sanitizers, the CUDA kernels under emulation, and the Arm build under qemu.
"""

import ctypes
import os
import platform
import shutil
import struct
import subprocess
import tempfile
from functools import partial

import numpy as np
import pytest
import torch
from runners import ARM_COMPILER, build

from usvs_ext import native, ops
from usvs_ext.ops import launch

ITEM_SIZES = (4, 8, 2, 2, 1, 4)

CPU = [
    *native._C.instruction_sets,
    *(f"sanitized-{name}" for name in native._C.instruction_sets),
    *(["qemu-neon"] if platform.machine() == "x86_64" else []),
]
GPU = ["emulated-cuda", pytest.param("gpu", marks=pytest.mark.gpu)]

# The settings structs of csrc/, as bytes.
SETTINGS = {
    "NormSettings": partial(struct.pack, "3f"),
    "LayerSettings": partial(struct.pack, "iiffii"),
    "SlicSettings": partial(struct.pack, "iiqiii0q"),
    "RecolorSettings": lambda mode, count, step, bias, strength, protect: struct.pack(
        "iii255f255i255?0i",
        mode,
        count,
        step,
        *[*bias, *[0] * 255][:255],
        *(strength + [0] * 255)[:255],
        *(k in protect for k in range(255)),
    ),
}


class RunnerDied(AssertionError):
    """A sanitizer or the emulator stopped a kernel."""


def command_of(backend):
    """How to start a runner."""
    kind, target = backend.split("-")
    name = f"run_{target}"
    if kind != "qemu":
        return [build(name) / name]
    if not (shutil.which(ARM_COMPILER) and shutil.which("qemu-aarch64")):
        pytest.skip("needs g++-aarch64-linux-gnu and qemu-user")
    return ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", build(name, arm=True) / name]


class Runner:
    """A child process that stands in for a submodule of ``_C``."""

    def __init__(self, backend, **environment):
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        # Fibers confuse the detection of stack use after return.
        environment["ASAN_OPTIONS"] = "detect_stack_use_after_return=0:detect_leaks=0"
        environment["OMP_WAIT_POLICY"] = "passive"
        self.process = subprocess.Popen(
            command_of(backend),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=os.environ | environment,
        )

    def close(self):
        self.process.kill()
        self.process.communicate()
        self.log.close()

    def __getattr__(self, kernel):
        return lambda context, *arguments: self.call(kernel, context.threads, arguments)

    def call(self, kernel, threads, arguments):
        spans = []
        message = b"".join(self._encode(argument, spans) for argument in (threads, *arguments))
        self.process.stdin.write(f"{kernel}\n".encode() + message)
        self.process.stdin.flush()
        for address, before in spans:
            after = self.process.stdout.read(len(before))
            if len(after) < len(before):
                self.log.seek(0)
                raise RunnerDied(f"{kernel}: {self.log.read().decode()[:4000]}")
            if after != before:
                ctypes.memmove(address, after, len(after))

    def _encode(self, argument, spans):
        if isinstance(argument, bytes):
            return argument
        if isinstance(argument, int | float):
            return struct.pack("q" if isinstance(argument, int) else "d", argument)
        if isinstance(argument, list):
            return b"".join(self._encode(item, spans) for item in argument)
        if argument is None:
            return struct.pack("10q", *[-1] * 10)
        address, dtype, shape, strides = argument
        shape, strides = ([*values, 1, 1, 1][:4] for values in (shape, strides))
        cells = 0 if 0 in shape else int(np.dot(np.subtract(shape, 1), strides)) + 1
        data = ctypes.string_at(address, cells * ITEM_SIZES[dtype])
        spans.append((address, data))
        return struct.pack("10q", len(data), dtype, *shape, *strides) + data


def enter(backend, stack, **environment):
    """Send the ops to ``backend`` until ``stack`` closes. Returns the device for their tensors."""
    patch = stack.enter_context(pytest.MonkeyPatch.context())
    stack.enter_context(ops.prefer_own_kernels())
    if backend == "gpu":
        return torch.device("cuda")
    if backend in native._C.instruction_sets:
        patch.setattr(native, "cpu", getattr(native._C, backend))
        return torch.device("cpu")
    runner = Runner(backend, **environment)
    stack.callback(runner.close)
    for name, pack in SETTINGS.items():
        patch.setattr(native._C, name, pack)
    if backend == "emulated-cuda":
        patch.setattr(launch, "EMULATING", True)
        patch.setattr(launch, "_launch_cuda", lambda name, _, values: runner.call(name, 1, values))
        patch.setattr(torch.cuda, "get_device_capability", lambda device: (8, 0))
    else:
        patch.setattr(native, "cpu", runner)
    return torch.device("cpu")
