"""MECS and GCSA in inference at every width, against eager torch in its faster layout."""

import copy

import plain
import pytest
import torch

from usvs_ext import nn

LAYOUTS = {"nchw": torch.contiguous_format, "cl": torch.channels_last}
NEVER_UNDER = 0.95


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("size", [(7, 9), (30, 40)], ids=str)
@pytest.mark.parametrize("channels", [16, 24, 36, 48, 64, 128, 256])
@pytest.mark.parametrize("name", ["GCSA", "MECS"])
@torch.no_grad()
def test_width(race, on_cpu, name, channels, size, layout):
    def call(block, form):
        x = torch.randn(1, channels, *size).contiguous(memory_format=LAYOUTS[form])
        block = copy.deepcopy(block).eval().to(memory_format=LAYOUTS[form])
        return lambda: block(x)

    ours, theirs = (getattr(module, name)(channels) for module in (nn, plain))
    peers = {f"eager {form}": call(theirs, form) for form in LAYOUTS}
    race(call(ours, layout), peers, NEVER_UNDER)
