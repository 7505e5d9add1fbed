"""A GPU for the Python round the kernels: the emulator in this process, streams and graphs.

Tensors stay on the CPU. They take the CUDA routes inside a ``torch.cuda.stream`` block, or after
``always()``, so that one test can hold both a GPU's route and the CPU's.
"""

import importlib.util
import threading
from contextlib import contextmanager, nullcontext
from functools import cache
from types import SimpleNamespace

import runners
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from usvs_ext import devices, native
from usvs_ext.ops import launch, torch_state

aten = torch.ops.aten
TYPES = ("SlicSettings", "RecolorSettings", "LayerSettings", "Context")
WAITS = (aten._local_scalar_dense.default, aten.nonzero.default, aten.equal.default)


@cache
def module():
    path = runners.build("emulated") / "emulated.so"
    spec = importlib.util.spec_from_file_location("emulated", path)
    loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded


class Stream:
    cuda_stream = 0

    def __init__(self, *args, **options):
        pass

    def wait_stream(self, other):
        pass


class Event:
    def record(self):
        pass

    def synchronize(self):
        pass


class Graph(TorchDispatchMode):
    """Records torch's ops and our kernels with their memory, to replay without the Python."""

    capturing = None
    made = []  # noqa: RUF012

    def __init__(self):
        super().__init__()
        self.steps, self.memory, self.launches, self.replays = [], [], 0, 0

    def capture_begin(self, capture_error_mode):
        assert Graph.capturing is None, "two captures at once"
        assert not torch.is_inference_mode_enabled(), "a capture under inference mode"
        Graph.capturing, self.thread = self, threading.get_ident()
        self.launches -= module().launches()
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)
        self.launches += module().launches()
        Graph.capturing = None
        Graph.made.append(self)

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        assert op not in WAITS, f"{op} waits for the GPU in a capture"
        results = op(*args, **kwargs or {})
        self.memory.append((args, results))
        if not (op.is_view or "empty" in op.name() or op.name() == "aten::_unsafe_view"):
            self.launches += 1
            self.steps.append(lambda: _overwrite(results, op(*args, **kwargs or {})))
        return results

    def replay(self):
        assert Graph.capturing is None, "a replay on the streams of a capture"
        self.replays += 1
        for step in self.steps:
            step()


def _overwrite(recorded, fresh):
    for old, new in zip(tree_leaves(recorded), tree_leaves(fresh), strict=True):
        old.copy_(new)


class Kernels:
    """The emulator's kernels, which a capture records. ``spoil`` may change a call's arguments."""

    def __init__(self):
        self.called, self.spoil = [], lambda name, arguments: arguments

    def __getattr__(self, name):
        def call(*arguments):
            self.called.append(name)
            arguments = self.spoil(name, arguments)
            kernel = getattr(module().cuda, name)
            kernel(*arguments)
            if Graph.capturing:
                Graph.capturing.steps.append(lambda: kernel(*arguments))

        return call


def install(patch):
    """Make torch and ``_C`` answer as on a machine with one GPU."""
    kernels, inside = Kernels(), threading.local()
    real_types = {name: getattr(native._C, name) for name in TYPES}

    class Emulating:
        def __bool__(self):
            return getattr(inside, "depth", 0) > 0

    @contextmanager
    def stream(_):
        inside.depth = getattr(inside, "depth", 0) + 1
        try:
            yield
        finally:
            inside.depth -= 1

    def either(name):
        return lambda *a: (getattr(module(), name) if launch.EMULATING else real_types[name])(*a)

    for name, value in {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "get_device_capability": lambda device: (8, 0),
        "get_device_name": lambda: "an emulated GPU",
        "is_current_stream_capturing": lambda: Graph.capturing is not None,
        "device": nullcontext,
        "current_stream": Stream,
        "stream": stream,
        "Stream": Stream,
        "Event": Event,
        "CUDAGraph": Graph,
    }.items():
        patch.setattr(torch.cuda, name, value)
    for name in TYPES:
        patch.setattr(native._C, name, either(name))
    patch.setattr(native._C, "cuda", kernels, raising=False)
    patch.setattr(native._C, "cuda_architectures", "emulated")
    patch.setattr(launch, "EMULATING", Emulating())
    patch.setattr(devices, "numbered_gpu", lambda name: torch.device("cpu"))
    patch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor)
    # The kernels must not see the mode that records them.
    patch.setattr(torch_state, "_dispatch_isTensorSubclassLike", lambda tensor: False)
    patch.setattr(Graph, "made", [])
    return SimpleNamespace(
        kernels=kernels, graphs=Graph.made, always=lambda: patch.setattr(launch, "EMULATING", True)
    )
